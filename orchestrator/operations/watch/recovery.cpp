#include "orchestrator/operations/watch/recovery.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "orchestrator/slurm/nodes.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/attribution/hangs/stuck_ranks.hpp"
#include "results/model/failure.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag::watch {
namespace {

// A hang whose dumps say where, but not why. It is requeued like any other; its event has no nodes to drain.
bool is_only_located(const WatchEvent& event) {
  const auto& cause = event.attribution->root_cause;
  return event.event == WatchEventKind::hang && cause && attribution::is_hang_rule(cause->rule);
}

std::string why_not_act(const WatchEvent& event, const std::set<int>& slow_before) {
  const attribution::Attribution& attribution = *event.attribution;
  if (attribution.sub_domain == "application" && !is_only_located(event))
    return "the fault is the application's own";
  if (event.event == WatchEventKind::crash && !blames_the_cluster(attribution))
    return "nothing shows that the cluster is at fault";
  if (event.event == WatchEventKind::straggler && !attribution.root_cause &&
      std::ranges::any_of(event.ranks, [&](int rank) { return slow_before.contains(rank); })) {
    return "the same rank was slow on another node, so its work is the likely cause";
  }
  return "";
}

std::string why_not_requeue(const WatchEvent& event, const slurm::SlurmJob& job,
                            const RecoveryLimits& limits) {
  if (job.restarts != event.restarts || job.state == "PENDING") return "Slurm has requeued the job already";
  if (job.state == "CANCELLED" || job.state == "TIMEOUT" || job.state == "DEADLINE" ||
      job.state == "PREEMPTED" || (job.state == "COMPLETED" && event.event != WatchEventKind::crash)) {
    return fmt::format("the job has ended as {}", job.state);
  }
  if (!job.can_requeue) return "Slurm does not allow this job to be requeued";
  if (job.restarts >= limits.max_attempts)
    return fmt::format("the job has had {}, which is the limit", count_of(job.restarts, "restart"));
  return "";
}

// While a job is completing, Slurm does not tell whether its owner cancelled it.
slurm::SlurmJob settled_job(const std::string& id) {
  const auto deadline = os::from_now(os::Seconds(10));
  slurm::SlurmJob job = slurm::slurm_job(id);
  while (job.state == "COMPLETING" && os::Clock::now() < deadline && os::interruption() == 0) {
    std::this_thread::sleep_for(os::Seconds(0.3));
    job = slurm::slurm_job(id);
  }
  return job;
}

std::string account_of(const RecoveryOutcome& outcome, const std::string& reason) {
  std::vector<std::string> parts;
  if (!outcome.drained.empty()) parts.push_back("Drained " + fold_host_names(outcome.drained) + ".");
  if (outcome.requeued) parts.emplace_back("Requeued the job.");
  if (!outcome.requeued) parts.push_back(reason.empty() ? "Not requeued." : "Not requeued: " + reason + ".");
  for (const auto& error : outcome.errors) parts.push_back("Failed: " + error + ".");
  return join(parts, " ");
}

}  // namespace

std::string drain_reason(const WatchEvent& event) {
  const auto& cause = event.attribution->root_cause;
  std::string text = fmt::format("{} in job {}", name_of(event.event), *event.job);
  if (!cause) return text;
  if (cause->xid) return fmt::format("{}{}{}", text, xid_drain_mark, *cause->xid);
  const attribution::FaultDomain domain = event.attribution->domain;
  const bool is_of_gpu =
      domain == attribution::FaultDomain::gpu || domain == attribution::FaultDomain::nvlink;
  return fmt::format("{}: {}{}", text, cause->rule, is_of_gpu ? gpu_drain_mark : "");
}

RecoveryPlan plan_recovery(const WatchEvent& event, const slurm::SlurmJob& job, const RecoveryLimits& limits,
                           const RecoveryContext& context) {
  // Since then the nodes may have been repaired, and the job submitted anew.
  constexpr std::chrono::minutes longest_delay(5);
  if (job.ended && *job.ended < context.watch_began - longest_delay)
    return {.reason = fmt::format("the job ended at {}, long before the watch began", utc_text(*job.ended))};
  if (std::string reason = why_not_act(event, context.slow_before); !reason.empty())
    return {.reason = std::move(reason)};
  if (std::ssize(event.nodes) > limits.max_drain) {
    return {.reason = fmt::format("{} are named, more than --max-drain allows",
                                  count_of(event.nodes.size(), "node"))};
  }
  // A log may say anything, so only the attempt's own nodes are ever drained.
  const auto& hosts = event.attribution->attempt.hosts;
  for (const auto& node : event.nodes) {
    if (std::ranges::count(hosts, node) == 0)
      return {.reason = fmt::format("{} is not one of the job's nodes", quote(node))};
  }
  std::string reason = why_not_requeue(event, job, limits);
  return {event.nodes, reason.empty(), std::move(reason)};
}

WatchEvent recover(const WatchEvent& cause, const std::string& job_address, const RecoveryLimits& limits,
                   const RecoveryContext& context) {
  RecoveryOutcome outcome;
  RecoveryPlan plan;
  try {
    const slurm::SlurmJob job = settled_job(job_address);
    plan = plan_recovery(cause, job, limits, context);
    // If a drain fails there is no requeue, since the job could land on the same node.
    for (const auto& node : plan.drain) {
      if (slurm::drain_slurm_node(node, drain_reason(cause))) outcome.drained.push_back(node);
    }
    if (plan.requeue) slurm::requeue_slurm_job(job);
    outcome.requeued = plan.requeue;
  } catch (const CannotProceed& error) {
    outcome.errors.push_back(error.failure().message);
  }
  return {.event = WatchEventKind::recovery,
          .nodes = cause.nodes,
          .ranks = cause.ranks,
          .message = account_of(outcome, plan.reason),
          .confirmed = true,
          .last_step = cause.last_step,
          .recovery = outcome};
}

}  // namespace mndiag::watch
