// Slurm's jobs. See client.hpp for what these throw.
#pragma once

#include <chrono>
#include <optional>

#include "orchestrator/slurm/client.hpp"

namespace mndiag::slurm {

// A job's latest attempt.
struct SlurmJob {
  std::string id;  // The plain number, also for a task of an array.
  // What Slurm is to be asked for: 12_3 or 12+0 for a part of a job, whose plain number may mean the whole.
  std::string address;
  std::string name;
  std::string user;
  std::string
      state;  // Slurm's word: PENDING, RUNNING, COMPLETING, COMPLETED, FAILED, NODE_FAIL, CANCELLED...
  int exit_code = 0;
  int signal = 0;
  int restarts = 0;
  bool can_requeue = false;        // A batch job that allows it, and that the controller still knows.
  std::vector<std::string> hosts;  // Empty while it is pending.
  std::optional<std::chrono::system_clock::time_point> started;
  std::optional<std::chrono::system_clock::time_point> ended;
  std::string work_dir;
  // Where the batch script's output and errors go. Once the controller has forgotten the job, only a file of
  // the default name is found.
  std::vector<std::string> output_files;

  // For good, unless it is requeued. A job that is COMPLETING has not.
  [[nodiscard]] bool has_ended() const;
};

// From the controller, or from the accounting once the controller has forgotten the job. `id` may be 12, 12_3
// or 12+0. A job that neither knows is a usage failure, and so is a whole array.
SlurmJob slurm_job(const std::string& id, os::Seconds patience = slurm_patience);

// The job and its steps as `sacct --parsable2` prints them, with the header, in local time. Where there is no
// accounting, it is the job's own row in the same form.
std::string slurm_job_accounting(const SlurmJob& job, os::Seconds patience = slurm_patience);

// Ends the attempt if it is running, and queues the job again without Slurm's usual two minutes' delay.
void requeue_slurm_job(const SlurmJob& job);

// The output of `scontrol show job` and of sacct, with times in seconds. Empty if the job is not in it.
std::optional<SlurmJob> parse_scontrol_job(std::string_view text, const std::string& id);
std::optional<SlurmJob> parse_sacct_job(std::string_view text);

}  // namespace mndiag::slurm
