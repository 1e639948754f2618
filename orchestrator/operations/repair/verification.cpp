#include "orchestrator/operations/repair/verification.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "orchestrator/operations/repair/scheduler.hpp"
#include "orchestrator/operations/repair/waiting.hpp"
#include "orchestrator/operations/sweep/stage_runner.hpp"
#include "orchestrator/run/diagnose.hpp"
#include "orchestrator/run/head.hpp"
#include "orchestrator/system/signals.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "results/model/text.hpp"
#include "results/storage/stored_views.hpp"

namespace mndiag::repair {
run::RunRequest diagnostic_request(const MakeRunRequest& make, const RepairPolicy& policy,
                                   const HostFault& fault) {
  try {
    return make(verification_arguments(fault, policy.diagnostic));
  } catch (const CannotProceed& error) {
    throw_usage(fmt::format("the policy's diagnostic cannot be run: {}", error.what()),
                "See POLICY in mndiag-repair(1).");
  }
}

RepairSite survey_site(RepairPolicy policy, const MakeRunRequest& make, std::size_t hosts_in_evidence) {
  RepairSite site{.policy = policy, .fleet_size = policy.limits.fleet_size};
  if (has_scheduler(policy)) site.nodes = scheduler_of(policy).nodes();
  if (site.fleet_size == 0) site.fleet_size = site.nodes ? site.nodes->size() : hosts_in_evidence;
  site.can_run = [](const std::string& program) { return !os::find_program(program).empty(); };
  site.diagnostic_for = [make, policy = std::move(policy)](const HostFault& fault) {
    const run::RunRequest run = diagnostic_request(make, policy, fault);
    return DiagnosticPlan{.backend = run.expect.backend,
                          .workload = run.workload,
                          .parameters = run.parameters,
                          .hosts = run.hosts.size(),
                          .has_min_bandwidth = !run.criteria.min_bandwidths.empty(),
                          .has_baseline = !run.baseline.empty(),
                          .is_a_drill = !run.drills.empty(),
                          .is_refused_to_root = geteuid() == 0 && !run::root_is_allowed(run)};
  };
  return site;
}

namespace {

Verification verify_once_back(const run::RunRequest& request, const HostFault& fault, double patience) {
  Verification verification;
  await_condition(
      [&] {
        const Report report = run::diagnose(request, nullptr);
        if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
        verification = judge_verification(report, fault, request.expect);
        if (verification.outcome == Verification::Outcome::host_is_gone &&
            request.access.transport == transport::Transport::kubernetes && report.failure &&
            report.failure->problems.at(0).code != FaultCode::unreachable)
          verification.outcome = Verification::Outcome::untested;  // Only its pod is.
        // A host that is starting up lacks its network, its users, its driver or its file systems for a
        // while.
        return !report.failure || report.failure->stage == Stage::usage ||
               report.failure->stage > Stage::executable ||
               (verification.outcome == Verification::Outcome::failed && !verification.may_be_starting);
      },
      patience, 30);
  return verification;
}

// A qualification sets aside a host that is not back yet, so a short run waits for it first.
Verification verify_by_qualifying(const run::RunRequest& request, const HostFault& fault, double patience) {
  run::RunRequest first = sweep::stage_request(
      request,
      {"return",
       {},
       "hostcopy",
       catalogue::resolve_parameters(catalogue::find_workload("hostcopy"), {"time_to_run=1"}).values});
  for (const auto& [name, value] : request.parameters) {
    if (name.starts_with("openmpi.")) first.parameters[name] = value;
  }
  first.baseline.clear();
  if (Verification back = verify_once_back(first, fault, patience);
      back.outcome != Verification::Outcome::passed)
    return back;

  const rendering::SweepReport qualified =
      sweep::sweep({request, sweep::GroupBy::size, static_cast<int>(request.hosts.size())}, nullptr);
  if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
  return judge_verification(storage::stored_view(qualified, qualified.run.dir).report, fault, request.expect);
}

}  // namespace

Verification verify_repair(const run::RunRequest& request, const HostFault& fault, double patience) {
  static std::mutex peers_in_use;
  std::unique_lock lock(peers_in_use, std::defer_lock);
  if (request.hosts.size() > 1) lock.lock();
  return (request.workload == catalogue::qualification ? verify_by_qualifying : verify_once_back)(
      request, fault, patience);
}

}  // namespace mndiag::repair
