// Stands in for the hosts of scripts/benchmarks/scale.
//
//   replay agent RECORDING HOST ...  an agent that says what the first host of a recorded run said
//   replay --hostfile FILE ...       an mpirun that only asks for each host's daemon
//   replay measure COMMAND...        prints the command's own seconds, CPU seconds and peak MiB to standard
//   error
#include <fmt/format.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include "orchestrator/launch_shim/shim_request.hpp"
#include "orchestrator/system/local_socket.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "orchestrator/transport/protocol.hpp"
#include "results/model/json.hpp"
#include "results/model/plan.hpp"
#include "results/model/text.hpp"
#include "version.hpp"

namespace mndiag {
namespace {

class ReplayedAgent {
 public:
  // The recording is a run's plan.json followed by its records.jsonl.
  ReplayedAgent(const std::string& recording, const std::string& host) {
    std::ifstream file(recording);
    std::string line;
    std::getline(file, line);
    inventory_ = decode<Plan>(line).hosts.at(0).inventory;
    inventory_.machine = inventory_.hostname = host;
    for (auto& device : inventory_.devices) device.uuid += host;
    for (std::getline(file, line); std::getline(file, line);) {
      if (auto record = std::get<Record>(transport::decode_from_agent(line));
          record.rank < std::ssize(inventory_.devices))
        records_.push_back(std::move(record));
    }
  }

  void serve() {
    say(transport::message::Hello{transport::protocol_version, version});
    for (std::string line; std::cout.flush() && std::getline(std::cin, line);) {
      std::visit(Overloaded{[&](const transport::message::Renew&) { say(transport::message::Alive{}); },
                            [&](const transport::message::Survey&) {
                              say(transport::message::Surveyed{inventory_});
                            },
                            [&](const transport::message::Reserve& reserve) {
                              first_rank_ = reserve.assignment.host_devices.front().rank;
                              say(transport::message::Reserved{});
                            },
                            [&](const transport::message::StartDaemon&) { start(); },
                            [&](const Outcome& outcome) { go_on_after_meeting(outcome.rank); },
                            [&](const transport::message::Stop&) { say(transport::message::Stopped{}); },
                            [](const auto&) {}},
                 transport::decode_to_agent(line));
    }
  }

 private:
  // Meetings are not recorded. A run has this many in about a second of load.
  static constexpr int meetings = 8;

  static void say(const transport::FromAgent& message) {
    std::cout << transport::encode_from_agent(message) << '\n';
  }

  void replay(int local_rank, bool at_start) const {
    for (Record record : records_) {
      const bool is_early = std::holds_alternative<record::Started>(record.observed) ||
                            std::holds_alternative<record::Ready>(record.observed);
      if (record.rank != local_rank || is_early != at_start) continue;
      record.rank += first_rank_;
      if (auto* figure = std::get_if<record::Figure>(&record.observed);
          figure != nullptr && figure->peer >= 0)
        figure->peer += first_rank_;
      say(record);
    }
  }

  void start() const {
    for (int local_rank = 0; local_rank < std::ssize(inventory_.devices); ++local_rank) {
      replay(local_rank, true);
      say(Arrival{.rank = first_rank_ + local_rank});
    }
  }

  void go_on_after_meeting(int rank) {
    if (++meetings_held_[rank] < meetings) return say(Arrival{.rank = rank});
    replay(rank - first_rank_, false);
    if (++finished_ == inventory_.devices.size()) say(transport::message::DaemonEnded{});
  }

  Inventory inventory_;
  std::vector<Record> records_;
  int first_rank_ = 0;
  std::map<int, int> meetings_held_;
  std::size_t finished_ = 0;
};

int act_as_mpirun(const std::string& host_file) {
  std::vector<os::Descriptor> shims;
  std::ifstream hosts(host_file);
  for (std::string host, slots; hosts >> host >> slots;) {
    os::Descriptor& shim = shims.emplace_back();
    while (!(shim = os::connect_to(os::environment_variable(launch_shim::shim_socket_variable))))
      usleep(1000);
    const std::string request = encode(launch_shim::ShimRequest{host, "daemon"}) + "\n";
    os::checked(static_cast<int>(write(shim.get(), request.data(), request.size())), "write");
  }
  for (const auto& shim : shims) {
    pollfd answered{shim.get(), POLLIN, 0};
    poll(&answered, 1, -1);
  }
  return EXIT_SUCCESS;
}

int measure(const std::vector<std::string>& command) {
  const auto start = os::Clock::now();
  const pid_t child = os::spawn({.arguments = command, .output = STDOUT_FILENO});
  siginfo_t ended{};
  waitid(P_PID, static_cast<id_t>(child), &ended, WEXITED | WNOWAIT);
  const std::string stat = os::read_small_file(fmt::format("/proc/{}/stat", child));
  const auto ticks = *parse_real(words(stat).at(13)) + *parse_real(words(stat).at(14));
  rusage usage{};
  wait4(child, nullptr, 0, &usage);
  fmt::print(stderr, "{} {} {}\n", os::Seconds(os::Clock::now() - start).count(),
             ticks / static_cast<double>(sysconf(_SC_CLK_TCK)), usage.ru_maxrss / 1024);
  return ended.si_status;
}

int act(const std::vector<std::string>& arguments) {
  if (arguments.at(0) == "measure") return measure({arguments.begin() + 1, arguments.end()});
  if (arguments[0] == "agent") ReplayedAgent(arguments.at(1), arguments.at(2)).serve();
  if (arguments[0] == "--version") fmt::print("mpirun (Open MPI) 99.0\n");
  const auto option = std::ranges::find(arguments, "--hostfile");
  return option == arguments.end() ? EXIT_SUCCESS : act_as_mpirun(*std::next(option));
}

}  // namespace
}  // namespace mndiag

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  return mndiag::act({argv + 1, argv + argc});
}
