#include "orchestrator/transport/srun_command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "orchestrator/slurm/job_devices.hpp"
#include "orchestrator/transport/child_command.hpp"
#include "results/model/text.hpp"

namespace mndiag::transport {
namespace {

// Slurm's answer, or its failure, serves all hosts that are started together.
std::vector<std::string> device_options(const std::string& job, const std::string& host) {
  static std::mutex mutex;
  static struct {
    std::string job;
    os::Clock::time_point expiry;
    slurm::DeviceOptions options;
    std::optional<Failure> failure;
  } known;
  const std::scoped_lock lock(mutex);
  if (known.job != job || os::Clock::now() > known.expiry) {
    known = {job};
    try {
      known.options = slurm::device_options_of_job(job);
    } catch (const CannotProceed& error) {
      known.failure = error.failure();
    }
    known.expiry = os::from_now(os::Seconds(2));
  }
  if (known.failure) throw CannotProceed(*known.failure);
  return known.options[host];
}

}  // namespace

std::unique_ptr<RemoteCommand> start_through_srun(const std::string& host,
                                                  const std::vector<std::string>& command,
                                                  const std::string& job, os::Clock::time_point deadline) {
  std::vector<std::string> srun{
      "srun",       "--job-name=mndiag", "--nodes=1", "--ntasks=1",   "--nodelist=" + host,
      "--mpi=none", "--cpu-bind=none",   "--chdir=/", "--export=ALL", "--quiet"};
  if (job == Access::no_job) {
    srun.emplace_back("--no-allocate");
  } else {
    try {
      for (auto& option : device_options(job, host)) srun.push_back(std::move(option));
    } catch (const CannotProceed& error) {
      const Failure& failure = error.failure();
      return never_started({failure.stage == Stage::usage ? Stage::connection : failure.stage, "",
                            failure.message, failure.next_step});
    }
    // It gives up just before the coordinator would, so that its reason is heard.
    const double patience = std::max(os::Seconds(deadline - os::Clock::now()).count() - 2, 2.0);
    srun.insert(srun.end(),
                {"--jobid=" + job, "--overlap", "--whole", fmt::format("--immediate={:.0f}", patience)});
  }
  srun.insert(srun.end(), command.begin(), command.end());
  os::Environment environment = slurm::slurm_environment();
  // They describe the head's GPUs.
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ROCR_VISIBLE_DEVICES"})
    environment.erase(name);
  return start_child(srun, ChildKind::srun, std::move(environment));
}

Problem srun_problem(std::string_view errors) {
  const std::string cause =
      last_words_of(errors.substr(contains(errors, "error") ? errors.find("error") : 0));
  if (contains(errors, "execve()") || contains(errors, "error while loading shared libraries"))
    return not_started(cause);
  const std::string message = "srun could not start mndiag there: " + cause;
  if (contains(errors, "permission denied") || contains(errors, "credential") ||
      contains(errors, "Invalid user id")) {
    return {Stage::authorization, "", message,
            "Run inside a job of your own. Outside a job, --transport srun is for Slurm's administrators."};
  }
  return {
      Stage::connection, "", message,
      "Check that the job is running and has this node, spelled as in 'squeue'. Or give --transport ssh."};
}

}  // namespace mndiag::transport
