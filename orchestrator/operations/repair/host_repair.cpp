#include "orchestrator/operations/repair/host_repair.hpp"

#include <fmt/format.h>

#include "orchestrator/operations/repair/scheduler.hpp"
#include "orchestrator/operations/repair/site_command.hpp"
#include "orchestrator/operations/repair/waiting.hpp"
#include "orchestrator/run/subset.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/text.hpp"

namespace mndiag::repair {

std::filesystem::path repair_log(const std::filesystem::path& state_dir, const std::string& id) {
  return state_dir / "repairs" / (id + ".log");
}

HostRepair::HostRepair(Repair repair, const RepairSite& site, const RepairRequest& request)
    : repair_(std::move(repair)), site_(site), request_(request) {}

RepairResult HostRepair::carry_out() {
  try {
    ledger_.emplace(request_.state_dir);
    while (!stopped_) advance();
  } catch (const CannotProceed& error) {
    result_.failure = error.failure();
  } catch (const std::exception& error) {
    result_.failure = failure_from(
        {{Stage::launch, repair_.fault.host, error.what(), "Check the head's limits (ulimit -a)."}});
  }
  if (result_.failure) {
    result_.actions.push_back(
        {repair_, ActionState::blocked,
         fmt::format("stopped while {}: {}", name_of(repair_.phase), result_.failure->message)});
  }
  return std::move(result_);
}

void HostRepair::advance() {
  if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
  switch (repair_.phase) {
    case RepairPhase::proposed:
    case RepairPhase::draining: return take_host();
    case RepairPhase::acting: return recover_from_acting();
    case RepairPhase::verifying: return verify();
    case RepairPhase::resuming: return release_host();
    default: stopped_ = true;
  }
}

void HostRepair::take_host() {
  record(RepairPhase::draining,
         site_.nodes ? "draining, and waiting until it is idle" : "waiting until it is idle");
  drain(remedy_word(repair_.remedy));
  const double patience = site_.policy.limits.idle_timeout;
  HostUse found;
  if (!await_condition([&] { return !(found = use()).is_busy; }, patience, 10))
    return pause(fmt::format("it is still in use after {:.0f} s", patience));
  const bool may_act_unseen = repair_.idleness_is_hidden && !repair_.approved_by.empty();
  if (found.hidden_by.empty() || may_act_unseen) return act();
  ask_to_act_unseen(found.hidden_by);
}

// A driver that hangs may be just what needs the action, but only a person can tell that no work would be
// lost.
void HostRepair::ask_to_act_unseen(const std::string& why) {
  repair_.idleness_is_hidden = true;
  repair_.approved_by.clear();
  repair_.doubt = "whether it is idle cannot be seen: " + why;
  record(repair_.phase, repair_.doubt);
  result_.actions.push_back(current_action());
  stopped_ = true;
}

void HostRepair::act() {
  const std::vector<std::string> arguments = current_action().command;
  if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
  repair_.acted = seconds_since_1970();
  if (arguments.empty()) return record(RepairPhase::verifying, "it has no command");
  record(RepairPhase::acting, "running " + shell_command(arguments));
  const std::string trouble =
      run_site_command(arguments, repair_, repair_log(request_.state_dir, repair_.id), command().timeout);
  if (repair_.remedy == Remedy::replace) {
    return close(trouble.empty() ? RepairPhase::done : RepairPhase::failed,
                 (trouble.empty() ? "the site's hook has it" : trouble) + "; it stays out of service");
  }
  if (trouble.empty()) return record(RepairPhase::verifying, "the command has ended");
  escalate(trouble, repair_.remedy == Remedy::reboot ? "the host has not been tested after a reboot" : "");
}

// An earlier mndiag ended while the command ran, or just before. Only the diagnostic can tell what it did.
void HostRepair::recover_from_acting() {
  const auto log = repair_log(request_.state_dir, repair_.id);
  const double left = repair_.acted + command().timeout - seconds_since_1970();
  if (!await_condition([&] { return !site_command_is_running(log); }, left))
    return pause(fmt::format("its command is past its deadline; end whatever has {} open", log.string()));
  if (repair_.remedy != Remedy::replace)
    return record(RepairPhase::verifying, "the command is not run again");
  close(RepairPhase::failed,
        "mndiag was stopped while it called the site's hook, which is not called again; see " + log.string());
}

void HostRepair::verify() {
  await_condition([] { return false; }, repair_.updated + command().settle - seconds_since_1970());
  // Someone may have resumed the node since the action.
  drain(remedy_word(repair_.remedy));
  if (site_.nodes && !await_condition([&] { return !has_jobs(); }, site_.policy.limits.idle_timeout, 10))
    return pause("it is in use, and cannot be tested");
  record(RepairPhase::verifying, "running the diagnostic");
  const run::RunRequest asked = diagnostic_request(request_.make_run_request, site_.policy, repair_.fault);
  run::RunRequest run = run::subset_request(asked, asked.hosts, "repair", repair_.id);
  run.state_dir = request_.state_dir;
  const Verification verification = verify_repair(run, repair_.fault, site_.policy.limits.return_timeout);
  repair_.run = verification.run;
  switch (verification.outcome) {
    case Verification::Outcome::passed: return record(RepairPhase::resuming, verification.reason);
    case Verification::Outcome::failed: return escalate(verification.reason, "");
    case Verification::Outcome::host_is_gone:
      return escalate(verification.reason, "the host did not come back, so it could not be tested");
    case Verification::Outcome::driver_is_gone:
      return escalate(verification.reason, "the driver shows no GPU, which may be the software's doing");
    case Verification::Outcome::needs_a_person:
      return close(RepairPhase::failed,
                   verification.reason + (site_.nodes ? " It stays out of service." : ""));
    case Verification::Outcome::untested: return pause(verification.reason);
  }
}

void HostRepair::release_host() {
  if (!repair_.fault.inspection.empty()) {
    return close(RepairPhase::done,
                 "the diagnostic passed, but the host is not fit for service until this is done: " +
                     repair_.fault.inspection);
  }
  if (!site_.nodes) return close(RepairPhase::done, "the diagnostic passed");
  if (must_stay_drained()) {
    return close(
        RepairPhase::done,
        "the diagnostic passed on CPUs; the node stays out of service for a fault that may be a GPU's");
  }
  close(RepairPhase::done,
        scheduler_of(site_.policy).resume(repair_.fault.host)
            ? "the diagnostic passed, and the node is back in service"
            : "the diagnostic passed; the node stays out of service, since someone else took it out");
}

void HostRepair::escalate(const std::string& outcome, const std::string& doubt) {
  Repair next =
      escalation_of(repair_, site_.policy,
                    fmt::format("{}; {} did not help", repair_.fault.message, remedy_word(repair_.remedy)));
  if (!doubt.empty()) next.doubt = doubt;
  ledger_->transaction([&] {
    close(RepairPhase::failed, outcome);
    ledger_->record(next, RepairPhase::proposed, next.reason);
  });
  repair_ = std::move(next);
  const RepairAction action = current_action();
  stopped_ = action.state != ActionState::planned;
  if (stopped_) result_.actions.push_back(action);
}

void HostRepair::drain(std::string_view purpose) {
  if (!site_.nodes || must_stay_drained()) return;
  scheduler_of(site_.policy)
      .drain(repair_.fault.host,
             fmt::format("{}{} ({}): {}", repair_drain_word, repair_.id, purpose, repair_.fault.message));
}

// A watch may drain the node anew at any time.
bool HostRepair::must_stay_drained() {
  const SlurmNodes nodes = scheduler_of(site_.policy).nodes();
  const SlurmNode* node = find_slurm_node(nodes, repair_.fault.host);
  return node != nullptr &&
         is_drained_beyond_proof(*node, repair_, ledger_->of_host(repair_.fault.host), site_);
}

HostUse HostRepair::use() const {
  return site_.nodes ? HostUse{has_jobs()}
                     : survey_use(diagnostic_request(request_.make_run_request, site_.policy, repair_.fault));
}

bool HostRepair::has_jobs() const {
  const SlurmNodes nodes = scheduler_of(site_.policy).nodes();
  const SlurmNode* node = find_slurm_node(nodes, repair_.fault.host);
  if (node == nullptr || !node->is_out_of_service()) {
    throw CannotProceed(Stage::reservation,
                        fmt::format("someone has put {} back in service", repair_.fault.host),
                        fmt::format("Give --apply again to drain it anew, or --cancel {}.", repair_.id));
  }
  return node->has_jobs();
}

void HostRepair::record(RepairPhase phase, const std::string& step) {
  ledger_->record(repair_, phase, step);
  if (request_.on_step)
    request_.on_step(fmt::format("{}: {}: {}", repair_.fault.host, remedy_word(repair_.remedy), step));
}

void HostRepair::close(RepairPhase phase, const std::string& outcome) {
  repair_.reason = outcome;
  record(phase, outcome);
  result_.actions.push_back(current_action());
}

void HostRepair::pause(const std::string& why) {
  record(repair_.phase, why);
  RepairAction action = current_action();
  action.state = ActionState::blocked;
  action.reason = why + "; --apply goes on from here";
  result_.actions.push_back(std::move(action));
  stopped_ = true;
}

RepairAction HostRepair::current_action() {
  return assess(repair_, ledger_->of_host(repair_.fault.host), site_);
}

SiteCommand HostRepair::command() const {
  const auto found = site_.policy.commands.find(repair_.remedy);
  return found == site_.policy.commands.end() ? SiteCommand{} : found->second;
}

}  // namespace mndiag::repair
