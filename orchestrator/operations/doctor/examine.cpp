#include "orchestrator/operations/doctor/examine.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

#include "orchestrator/operations/doctor/checks.hpp"
#include "orchestrator/run/nvidia_program.hpp"
#include "orchestrator/run/preparation.hpp"
#include "orchestrator/run/questions.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/wall_clock.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag::doctor {
namespace {

constexpr os::Seconds answer_patience = std::chrono::seconds(60);

// A TCP port that takes connections and closes them. Its number is 0 if it could not be opened.
class CallBackPort {
 public:
  CallBackPort(os::EventLoop& loop, const std::string& address)
      : socket_(os::checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket")) {
    sockaddr_in own{.sin_family = AF_INET};
    socklen_t size = sizeof own;
    auto* generic = reinterpret_cast<sockaddr*>(&own);
    if (inet_pton(AF_INET, address.c_str(), &own.sin_addr) != 1 || bind(socket_.get(), generic, size) != 0 ||
        listen(socket_.get(), SOMAXCONN) != 0 || getsockname(socket_.get(), generic, &size) != 0)
      return;
    number_ = ntohs(own.sin_port);
    watcher_.emplace(loop, socket_.get(), os::EventLoop::Interest::read, [this] {
      os::Descriptor(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)).close();
    });
  }

  [[nodiscard]] int number() const { return number_; }

 private:
  os::Descriptor socket_;
  std::optional<os::EventLoop::Watcher> watcher_;
  int number_ = 0;
};

transport::message::Survey survey_for(const Checkup& found, std::size_t host) {
  return {found.request.run.expect.backend, found.hosts[host].choice.devices,
          run::rank_environment(found.request.run)};
}

void choose_interfaces(const std::optional<run::Mpirun>& mpirun, Checkup& found) {
  std::vector<const Inventory*> inventories;
  for (const auto& host : found.hosts) {
    if (host.inventory) inventories.push_back(&*host.inventory);
  }
  const run::NetworkChoice choice = run::choose_network(inventories);
  found.head_address = choice.head;
  found.networks = choice.networks;
  auto address = choice.hosts.begin();
  for (auto& host : found.hosts) {
    if (host.inventory) host.address = *address++;
  }
  const run::RunRequest& run = found.request.run;
  if (!catalogue::Parameters("openmpi", run.parameters).flag("detect_interfaces")) {
    found.interfaces_chosen_by = "Open MPI, as openmpi.detect_interfaces is 0";
  } else if (mpirun && run::interfaces_are_configured("oob", *mpirun, run.environment)) {
    found.interfaces_chosen_by = "Open MPI's configuration, which names the interfaces";
  }
}

void read_setups(Visit& visit, Checkup& found) {
  const std::string head =
      found.head_address && found.interfaces_chosen_by.empty() ? found.head_address->address : "";
  const CallBackPort port(visit.loop, head);
  std::vector<std::optional<transport::SetupQuestion>> questions;
  for (std::size_t host = 0; host < found.hosts.size(); ++host)
    questions.emplace_back(transport::SetupQuestion{survey_for(found, host), found.mpirun,
                                                    port.number() != 0 ? head : "", port.number()});
  auto answers = run::ask_hosts(visit.fleet, questions, answer_patience);
  for (std::size_t host = 0; host < answers.size(); ++host) {
    found.hosts[host].setup = std::move(answers[host].value);
    found.hosts[host].setup_error = std::move(answers[host].error);
  }
}

checks::CheckResults check_health(const Checkup& found) {
  std::vector<HostFacts> hosts;
  for (const auto& host : found.hosts) {
    if (host.inventory)
      hosts.push_back(
          {.name = host.choice.name, .chosen = host.choice.devices, .inventory = *host.inventory});
  }
  checks::CheckResults health = checks::check_hosts(hosts, found.request.run.criteria.models);
  for (auto& finding : health.findings) finding = found.request.run.criteria.weighed(finding);
  std::ranges::stable_sort(health.findings, {}, &Finding::severity);
  return health;
}

void look_for_program(run::Fleet& fleet, Checkup& found) {
  const auto answers = run::ask_every_host(fleet, transport::ProgramQuestion{found.program}, answer_patience);
  for (std::size_t host = 0; host < answers.size(); ++host) {
    if (answers[host].value) found.hosts[host].program_error = printable(answers[host].value->error);
  }
}

// A host reads its clock between the question and its answer, which bounds the offset however slow they are.
void narrow_clock_offsets(run::Fleet& fleet, Checkup& found, int query_id) {
  std::map<std::size_t, double> asked_at;
  fleet.on_message = [&](std::size_t host, transport::FromAgent& message) {
    const auto* reply = std::get_if<transport::message::Reply>(&message);
    if (reply == nullptr || reply->id != query_id || !asked_at.contains(host)) return;
    const double answered_at = seconds_since_1970();
    try {
      const double said = decode<transport::ClockQuestion::Answer>(reply->answer).seconds;
      ClockOffset& offset = found.hosts[host].clock;
      offset = {std::max(offset.least, said - answered_at), std::min(offset.most, said - asked_at.at(host))};
    } catch (const MalformedData&) {
      // The offset stays as open as it was.
    }
    asked_at.erase(host);
  };
  fleet.on_lost = [&](std::size_t host) { asked_at.erase(host); };
  const auto results = clock(found);
  for (std::size_t host = 0; host < fleet.size(); ++host) {
    if (!fleet.is_up(host) || results[host].status != Status::Skip) continue;
    asked_at[host] = seconds_since_1970();
    fleet.send(host, transport::message::Query{query_id, std::string(transport::ClockQuestion::tag),
                                               encode(transport::ClockQuestion{})});
  }
  fleet.wait_until([&] { return asked_at.empty(); }, os::from_now(os::Seconds(10)));
  fleet.on_message = nullptr;
  fleet.on_lost = nullptr;
}

}  // namespace

Visit::Visit(const std::vector<HostChoice>& hosts, const run::RunRequest& request,
             const run::OnProgress& on_progress)
    : fleet(loop, names_of_hosts(hosts), request.access, os::Seconds(request.stall_seconds)) {
  fleet.on_tick = [this, &on_progress] {
    if (on_progress) on_progress({step});
    if (os::interruption() == 0) return;
    throw CannotProceed(interruption_by(os::interruption()));
  };
}

void Visit::leave() {
  fleet.ask<transport::message::Stopped>(
      [](std::size_t) { return transport::message::Stop{.release = true}; }, os::Seconds(13));
}

Checkup examine(const DoctorRequest& request, const std::optional<run::Mpirun>& mpirun,
                const run::OnProgress& on_progress) {
  Checkup found{.request = request, .head = os::host_name(), .program = run::nvidia_program_path()};
  for (const auto& host : request.run.hosts) found.hosts.push_back({.choice = host});
  if (mpirun) {
    found.mpirun = mpirun->path;
    found.mpirun_version = mpirun->version;
  }

  Visit visit(request.run.hosts, request.run, on_progress);
  visit.fleet.connect();
  // A pod that cannot be had is no fault of its node's.
  if (const auto problems = visit.fleet.problems();
      request.run.access.transport == transport::Transport::kubernetes &&
      std::ranges::any_of(problems,
                          [](const Problem& problem) { return problem.code != FaultCode::unreachable; }))
    throw CannotProceed(problems);
  visit.step = "taking inventory";
  auto host_in_turn = found.hosts.begin();
  for (auto& [choice, inventory] : run::take_inventories(visit.fleet, request.run).hosts) {
    while (host_in_turn->choice.name != choice.name) ++host_in_turn;
    host_in_turn->choice = choice;  // A Slurm job may have chosen its GPUs.
    host_in_turn->inventory = std::move(inventory);
  }
  choose_interfaces(mpirun, found);
  visit.step = "reading the hosts' set-up";
  read_setups(visit, found);
  if (!found.program.empty()) look_for_program(visit.fleet, found);
  // The fleet's own queries have positive ids.
  for (int round = 1; round <= 4; ++round) narrow_clock_offsets(visit.fleet, found, -round);
  for (std::size_t host = 0; host < found.hosts.size(); ++host)
    found.hosts[host].problem = visit.fleet.problem(host);
  visit.leave();
  found.health = check_health(found);
  return found;
}

}  // namespace mndiag::doctor
