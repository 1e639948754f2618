#include "orchestrator/run/launcher.hpp"

#include <fmt/format.h>

#include "orchestrator/launch_shim/shim_request.hpp"
#include "orchestrator/run/mpirun_command.hpp"
#include "orchestrator/system/local_socket.hpp"
#include "orchestrator/system/process_tree.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"

namespace mndiag::run {
namespace {

// Inside a scheduler's job, mpirun would launch through the scheduler, on the job's hosts.
os::Environment without_schedulers(os::Environment environment) {
  std::erase_if(environment, [](const auto& variable) {
    const auto starts = [&](std::string_view prefix) { return variable.first.starts_with(prefix); };
    return starts("SLURM_") || starts("PBS_") || starts("LSB_") || starts("PE_HOSTFILE") || starts("PMIX_") ||
           starts("OMPI_COMM_") || starts("OMPI_UNIVERSE_");
  });
  return environment;
}

}  // namespace

Launcher::Launcher(const RunContext& run) : run_(run) {
  const auto names = names_for_mpirun(run.request, run.plan);
  for (const auto& name : names) hosts_by_name_.emplace(name, hosts_by_name_.size());
  const auto host_file = run.folder.write("hostfile", host_file_text(names, run.plan));

  const std::string socket_name =
      fmt::format("mndiag/launch/{}/{}", run.run_id, scratch_.path().filename().string());
  listener_ = os::listen_on(socket_name);
  watcher_.emplace(run.loop, listener_.get(), os::EventLoop::Interest::read, [this] { accept_shim(); });

  auto [ours, theirs] = os::socket_pair();
  os::Command command{.arguments = mpirun_arguments(run.mpirun, run.request, run.plan, host_file, run.run_id),
                      .environment = without_schedulers(os::own_environment()),
                      .output = theirs.get(),
                      .errors = theirs.get()};
  const std::string path = os::environment_variable("PATH");
  os::Environment additions{{"PATH", fmt::format("{0}/bin:{0}/libexec/mndiag:{1}", os::own_prefix().string(),
                                                 path.empty() ? "/usr/bin:/bin" : path)},
                            {"HOME", os::home_directory()},
                            {hwloc_variable, daemon_hwloc_components()},
                            {"TMPDIR", scratch_.path()},
                            {launch_shim::shim_socket_variable, socket_name}};
  // Open MPI 5.0.7 lets its parameter files override what -x gives the ranks, but not its own environment.
  for (const auto& variable : run.request.environment) {
    if (run.mpirun.major_version >= 5 && variable.first.starts_with("OMPI_MCA_")) additions.insert(variable);
  }
  std::vector<std::string> exact{"env"};
  for (const auto& [name, value] : additions) {
    command.environment[name] = value;
    exact.push_back(fmt::format("{}={}", name, value));
  }
  exact.insert(exact.end(), command.arguments.begin(), command.arguments.end());
  run.folder.write("mpirun-command.txt", shell_command(exact) + "\n");
  run.folder.append_log("mpirun", "");

  mpirun_.emplace(command);
  output_channel_.emplace(run.loop, std::move(ours), nullptr, nullptr);
  output_channel_->read_raw([this](std::string_view text) {
    run_.folder.append_log("mpirun", text);
    if (output_.size() < 4096) output_ += text;
  });
}

void Launcher::accept_shim() {
  os::Descriptor socket = os::accept_own_user(listener_);
  if (!socket) return;
  auto& shim = shims_.emplace_back();
  shim.emplace(
      run_.loop, std::move(socket), [this, &shim](std::string_view line) { serve_shim(*shim, line); },
      nullptr);
}

void Launcher::serve_shim(os::Channel& shim, std::string_view line) {
  launch_shim::ShimRequest request;
  try {
    request = decode<launch_shim::ShimRequest>(line);
  } catch (const MalformedData&) {
    return shim.close();
  }
  const auto host = hosts_by_name_.find(request.host);
  if (host == hosts_by_name_.end()) return shim.close();
  shims_by_host_[host->second] = &shim;
  run_.fleet.send(host->second, transport::message::StartDaemon{
                                    fmt::format("export {}={}; {}", hwloc_variable,
                                                shell_quote(daemon_hwloc_components()), request.command)});
}

void Launcher::daemon_ended(std::size_t host, os::ExitStatus status) {
  failures_.note(host, status);
  this->status();
}

std::optional<os::ExitStatus> Launcher::status() {
  const auto status = mpirun_->status();
  for (const auto& [host, end] : failures_.release(!status)) {
    const auto shim = shims_by_host_.find(host);
    if (shim != shims_by_host_.end())
      shim->second->send(std::to_string(end.signal != 0 ? 128 + end.signal : end.code));
  }
  return status;
}

os::Seconds Launcher::time_stopped() {
  if (os::inspect_process(mpirun_->pid()).value_or(os::ProcessInfo{}).state != 'T')
    last_seen_running_ = os::Clock::now();
  return os::Clock::now() - last_seen_running_;
}

}  // namespace mndiag::run
