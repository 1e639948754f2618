#pragma once

#include <list>

#include "orchestrator/run/daemon_failures.hpp"
#include "orchestrator/run/fleet.hpp"
#include "orchestrator/run/head.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/parent_death.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "results/storage/run_folder.hpp"

namespace mndiag::run {

// What the steps of a run from the launch on have in common.
struct RunContext {
  os::EventLoop& loop;
  Fleet& fleet;
  storage::RunFolder& folder;
  const RunRequest& request;
  const Plan& plan;
  const Mpirun& mpirun;
  const std::string& run_id;
};

// One mpirun, whose daemons the agents start. Destroying it kills mpirun.
class Launcher {
 public:
  explicit Launcher(const RunContext& run);

  void daemon_ended(std::size_t host, os::ExitStatus status);
  // Of mpirun. Call it often: it also passes on the daemons' ends.
  std::optional<os::ExitStatus> status();
  // For how long mpirun has been found stopped by a signal.
  os::Seconds time_stopped();
  [[nodiscard]] const DaemonFailures::ByHost& failed_daemons() const { return failures_.culprits(); }
  // The start of what mpirun has printed.
  [[nodiscard]] const std::string& output() const { return output_; }

 private:
  void accept_shim();
  void serve_shim(os::Channel& shim, std::string_view line);

  const RunContext& run_;
  std::map<std::string, std::size_t> hosts_by_name_;
  os::ScratchFolder scratch_;
  os::Janitor janitor_{scratch_.path()};
  os::Descriptor listener_;
  std::optional<os::EventLoop::Watcher> watcher_;
  std::list<std::optional<os::Channel>> shims_;
  std::map<std::size_t, os::Channel*> shims_by_host_;
  std::optional<os::Channel> output_channel_;
  std::string output_;
  DaemonFailures failures_;
  os::Clock::time_point last_seen_running_ = os::Clock::now();
  std::optional<os::Subprocess> mpirun_;
};

}  // namespace mndiag::run
