#include "orchestrator/operations/watch/job_poller.hpp"

#include "results/model/failure.hpp"

namespace mndiag::watch {

JobNews job_news(const std::string& id) {
  constexpr os::Seconds patience(15);
  JobNews news;
  try {
    news.job = slurm::slurm_job(id, patience);
    if (news.job->has_ended()) news.accounting = slurm::slurm_job_accounting(*news.job, patience);
  } catch (const CannotProceed& error) {
    if (!news.job && error.failure().stage != Stage::connection) throw;
    news.error = error.failure().message;
  }
  return news;
}

std::optional<JobNews> JobPoller::take() {
  if (!pending_.valid() && os::Clock::now() >= next_)
    pending_ = std::async(std::launch::async, job_news, id_);
  if (!pending_.valid() || pending_.wait_for(os::Seconds(0)) != std::future_status::ready)
    return std::nullopt;
  next_ = os::from_now(interval_);
  JobNews news = pending_.get();
  return std::exchange(is_stale_, false) ? std::nullopt : std::optional(std::move(news));
}

}  // namespace mndiag::watch
