#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <set>

#include "orchestrator/agent/survey.hpp"
#include "orchestrator/agent/sysfs.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "orchestrator/transport/host_setup.hpp"
#include "orchestrator/transport/remote_command.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {
namespace setup_facts {
namespace {

constexpr os::Seconds command_patience = std::chrono::seconds(20);

std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder) {
  std::error_code absent;
  std::vector<std::filesystem::path> found;
  for (std::filesystem::directory_iterator entry(folder, absent), end; entry != end; entry.increment(absent))
    found.push_back(entry->path());
  return found;
}

void ask_mpirun(const std::string& path, transport::HostSetup& setup) try {
  const os::Captured said = os::run_and_capture({.arguments = {path, "--version"}}, command_patience);
  setup.mpirun_says = said.output.substr(0, 1000);
  if (said.status && said.status->success()) return;
  setup.mpirun_error =
      fmt::format("{} {}: {}", path, said.status ? said.status->describe() : "did not answer",
                  transport::last_words_of(said.output));
} catch (const std::system_error& error) {
  setup.mpirun_error = error.what();
}

// Empty if the command cannot be run, or does not end.
std::string last_line_of(const os::Command& command, os::Seconds patience) try {
  const os::Captured said = os::run_and_capture(command, patience);
  return said.status ? transport::last_words_of(said.output, 1) : "";
} catch (const std::system_error&) {
  return "";
}

void read_pci_bus(transport::HostSetup& setup) {
  for (const auto& device : read_pci_devices(sysfs_root())) {
    if (device.is_nvidia_gpu()) setup.pci_gpus[device.address] = device.driver;
    if (device.vendor == "10de" && device.pci_class.starts_with("0680")) ++setup.nvswitches;
  }
}

void look_for_daemons(transport::HostSetup& setup) {
  std::set<std::string> names;
  for (const auto& process : files_in("/proc")) {
    if (parse_integer(process.filename().string())) names.insert(os::read_small_file(process / "comm"));
  }
  const bool all_are_visible =
      !os::read_small_file("/proc/1/comm").empty() && os::environment_variable("MNDIAG_IN_POD").empty();
  const auto runs = [&](const std::string& name) -> std::optional<bool> {
    if (names.contains(name.substr(0, 15))) return true;  // The kernel keeps no more of a name.
    return all_are_visible ? std::optional(false) : std::nullopt;
  };
  setup.fabric_manager_runs = runs("nv-fabricmanager");
  setup.imex_runs = runs("nvidia-imex");
}

void read_imex(transport::HostSetup& setup) {
  // The tool also fails on a healthy host whose daemon takes no commands, and then prints a sentence.
  const std::string state = last_line_of({.arguments = {"nvidia-imex-ctl", "-q"}}, os::Seconds(5));
  if (std::ranges::all_of(state,
                          [](unsigned char c) { return std::isupper(c) != 0 || c == '_' || c == ' '; }))
    setup.imex_state = state;

  constexpr std::string_view prefix = "channel";
  for (const auto& file : files_in("/dev/nvidia-caps-imex-channels")) {
    const std::string name = file.filename();
    const auto number = name.starts_with(prefix) ? parse_integer(name.substr(prefix.size())) : std::nullopt;
    if (!number) continue;
    const int channel = setup.imex_channels.emplace_back(static_cast<int>(*number));
    if (access(file.c_str(), R_OK) == 0)
      setup.imex_channel = std::min(channel, setup.imex_channel.value_or(channel));
  }
  std::ranges::sort(setup.imex_channels);
}

void read_memory_limits(transport::HostSetup& setup) {
  // The limit does not bind root.
  if (rlimit limit{};
      geteuid() != 0 && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
    setup.lockable_bytes = limit.rlim_cur;
  struct statvfs shm {};
  if (access("/dev/shm", W_OK | X_OK) != 0 || statvfs("/dev/shm", &shm) != 0)
    setup.shm_error = std::strerror(errno);
  setup.shm_bytes = std::uint64_t{shm.f_blocks} * shm.f_frsize;
  setup.shm_free_bytes = std::uint64_t{shm.f_bavail} * shm.f_frsize;
}

std::string call_back(const std::string& address, int port) {
  sockaddr_in head{.sin_family = AF_INET, .sin_port = htons(static_cast<std::uint16_t>(port))};
  if (inet_pton(AF_INET, address.c_str(), &head.sin_addr) != 1) return "";
  const os::Descriptor connection(os::checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  const timeval patience{.tv_sec = 4};  // Enough for three attempts.
  setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  if (connect(connection.get(), reinterpret_cast<sockaddr*>(&head), sizeof head) == 0) return "";
  return std::strerror(errno == EINPROGRESS ? ETIMEDOUT : errno);
}

}  // namespace
}  // namespace setup_facts

std::string setup_answer(std::string_view question) {
  using namespace setup_facts;
  const auto asked = decode<transport::SetupQuestion>(question);
  auto call = std::async(std::launch::async, call_back, asked.call_back_address, asked.call_back_port);
  transport::HostSetup setup;
  if (!asked.mpirun.empty()) ask_mpirun(asked.mpirun, setup);
  if (asked.survey.backend == Backend::cuda) {
    const std::string nccl =
        last_line_of(workload_command(asked.survey, {"--nccl-version"}), command_patience);
    if (nccl.find_first_not_of("0123456789.") == std::string::npos) setup.nccl_version = nccl;
    read_pci_bus(setup);
    look_for_daemons(setup);
    read_imex(setup);
  }
  read_memory_limits(setup);
  setup.call_back_error = call.get();
  return encode(setup);
}

}  // namespace mndiag::agent
