#pragma once

#include <future>

#include "orchestrator/slurm/jobs.hpp"

namespace mndiag::watch {

struct JobNews {
  std::optional<slurm::SlurmJob> job;
  std::string accounting;  // Once the job has ended.
  std::string error;       // Why there is no job: the controller may be back soon.
};

// Throws if Slurm does not know the job, or is not installed.
JobNews job_news(const std::string& id);

// Asks Slurm about a job at intervals, without ever waiting for it.
class JobPoller {
 public:
  JobPoller(std::string id, os::Seconds interval)
      : id_(std::move(id)), interval_(interval), next_(os::from_now(interval)) {}

  // Throws like job_news().
  std::optional<JobNews> take();
  // An answer that is under way is out of date, because the job has just been changed.
  void discard() { is_stale_ = pending_.valid(); }

 private:
  std::string id_;
  os::Seconds interval_;
  os::Clock::time_point next_;
  std::future<JobNews> pending_;
  bool is_stale_ = false;
};

}  // namespace mndiag::watch
