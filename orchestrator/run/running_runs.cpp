#include "orchestrator/run/running_runs.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "orchestrator/system/local_socket.hpp"
#include "results/model/text.hpp"

namespace mndiag::run {
namespace {

constexpr std::string_view run_socket_prefix = "mndiag/running/";

std::string run_socket_name(const RunningRun& run) {
  return fmt::format("{}{}/{}", run_socket_prefix, run.id, run.uid);
}

}  // namespace

os::Descriptor announce_run(const std::string& id) { return os::listen_on(run_socket_name({id, geteuid()})); }

std::vector<RunningRun> running_runs() {
  std::vector<RunningRun> runs;
  for (const auto& name : os::socket_names_after(run_socket_prefix)) {
    const auto parts = split(name, '/');
    if (const auto uid = parse_integer(parts.back()); uid && parts.size() == 2)
      runs.push_back({std::string(parts.front()), static_cast<uid_t>(*uid)});
  }
  return runs;
}

os::Descriptor connect_to_run(const RunningRun& run) { return os::connect_to(run_socket_name(run)); }

}  // namespace mndiag::run
