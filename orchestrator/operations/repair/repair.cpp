#include "orchestrator/operations/repair/repair.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <mutex>

#include "orchestrator/operations/repair/host_repair.hpp"
#include "orchestrator/operations/repair/waiting.hpp"
#include "orchestrator/system/machine.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"

namespace mndiag::repair {
namespace {

// Whether it would now run another command than the one that was approved.
bool outgrows_approval(const Repair& repair, const Repair& stored, const RepairSite& site) {
  const bool has_new_policy = !stored.policy.empty() && stored.policy != site.policy.path;
  return repair.phase == RepairPhase::proposed && (has_new_policy || repair.fault.gpus != stored.fault.gpus);
}

bool is_as_stored(Repair repair, const Repair& stored) {
  repair.updated = stored.updated;
  return encode(repair) == encode(stored);
}

class RepairRound {
 public:
  explicit RepairRound(RepairRequest request) : request_(std::move(request)), ledger_(request_.state_dir) {
    if (!request_.on_step) return;
    request_.on_step = [this, show = request_.on_step](const std::string& step) {
      const std::scoped_lock one_at_a_time(steps_mutex_);
      show(step);
    };
  }

  RepairResult perform() {
    // Slurm is asked first, so that the database is not locked while it answers.
    const std::vector<Repair> stored = stored_repairs();
    for (const auto& repair : stored) site_of(repair);
    if (request_.evidence) site_of("", request_.evidence->hosts);
    // What another mndiag decides at the same time cannot slip past the breaker.
    ledger_.transaction([&] {
      for (const auto& repair : stored) consider_stored(*ledger_.find(repair.id));
      if (!request_.evidence) return;
      consider_evidence();
    });
    carry_out();
    std::ranges::stable_sort(result_.actions, {},
                             [](const RepairAction& action) { return action.repair.fault.host; });
    return std::move(result_);
  }

 private:
  struct Admitted {
    Repair repair;
    const RepairSite& site;
    os::Descriptor lock;
  };

  std::vector<Repair> stored_repairs() {
    if (request_.evidence) return {};
    std::set<std::string> ids;
    for (const auto& id : request_.approved) ids.insert(lower_case(trim(id)));
    for (const auto& id : request_.cancelled) ids.insert(lower_case(trim(id)));
    if (ids.empty()) return ledger_.open_repairs();
    std::vector<Repair> repairs;
    for (const auto& id : ids) {
      const auto repair = ledger_.find(id);
      if (!repair) {
        throw_usage(fmt::format("there is no repair {} in {}", quote(id),
                                storage::history_database(request_.state_dir).string()),
                    "'mndiag repair' lists the open ones. Give the --state-dir that it was planned with.");
      }
      repairs.push_back(*repair);
    }
    return repairs;
  }

  const RepairSite& site_of(const std::string& remembered_policy, std::size_t hosts_in_evidence) {
    const std::string path = request_.policy ? "" : remembered_policy;
    if (const auto known = sites_.find(path); known != sites_.end()) return known->second;
    RepairPolicy policy = path.empty() ? request_.policy.value_or(RepairPolicy{}) : read_repair_policy(path);
    return sites_.emplace(path, survey_site(std::move(policy), request_.make_run_request, hosts_in_evidence))
        .first->second;
  }

  const RepairSite& site_of(const Repair& stored) {
    return site_of(request_.approved.empty() ? stored.policy : stored.shown_policy.value_or(stored.policy),
                   stored.fault.hosts_in_evidence);
  }

  void consider_evidence() {
    const RepairSite& site = site_of("", request_.evidence->hosts);
    std::map<std::string, std::vector<HostFault>> by_host;
    for (HostFault fault : request_.evidence->faults) {
      if (const SlurmNode* node = site.node(fault.host)) fault.host = node->name;
      by_host[lower_case(fault.host)].push_back(std::move(fault));
    }
    for (const auto& [host, faults] : by_host) {
      for (auto& repair : plan_repairs(faults, ledger_.of_host(host), site))
        consider(std::move(repair), site);
    }
  }

  void consider_stored(Repair repair) {
    const RepairSite& site = site_of(repair);
    const std::string user = os::user_name(getuid());
    const std::string stale = staleness(repair.fault, ledger_.of_host(repair.fault.host), site.policy.limits);
    if (repair.is_open() && !repair.has_taken_host() && !stale.empty()) {
      repair.reason = stale;
      repair.parts.clear();  // The others may still be fresh.
      ledger_.record(repair, RepairPhase::withdrawn, stale);
    }
    if (repair.is_open() && !request_.cancelled.empty()) {
      const os::Descriptor lock = lock_host(repair);
      if (!lock) return report_busy(repair);
      repair.reason = fmt::format("cancelled by {}{}", user,
                                  repair.has_taken_host() ? "; a node that it drained stays so" : "");
      ledger_.record(repair, RepairPhase::withdrawn, repair.reason);
    } else if (repair.is_open() && !request_.approved.empty() && repair.approved_by.empty() &&
               lock_host(repair)) {
      repair.approved_by = user;
      repair.policy = site.policy.path;
      repair.shown_policy.reset();
      ledger_.record(repair, repair.phase, "approved by " + user);
    }
    consider(std::move(repair), site);
  }

  void consider(Repair repair, const RepairSite& site) {
    const std::vector<Repair> history = ledger_.of_host(repair.fault.host);
    const auto stored = std::ranges::find_if(
        history, [&](const Repair& known) { return known.id == repair.id && known.is_open(); });
    const bool is_new = stored == history.end();
    if (!is_new && request_.approved.empty() && outgrows_approval(repair, *stored, site))
      repair.approved_by.clear();
    RepairAction action = assess(repair, history, site);
    if (!repair.is_open()) return result_.actions.push_back(std::move(action));
    os::Descriptor lock = lock_host(repair);
    if (!lock) return report_busy(repair);

    if (action.state == ActionState::planned) {
      const std::string refusal =
          breakers_.try_emplace(&site, ledger_.open_repairs(), site).first->second.admit(repair);
      if (!refusal.empty()) action = {repair, ActionState::blocked, refusal, action.command};
    }
    const bool goes_ahead = request_.apply && action.state == ActionState::planned;
    // An approval means what was shown last, but a mere plan must not let a later --apply do more by itself.
    const bool must_be_kept =
        request_.apply || action.state == ActionState::needs_approval || action.lacks_command;
    repair.policy = must_be_kept || is_new ? site.policy.path : stored->policy;
    repair.shown_policy = repair.policy == site.policy.path ? std::nullopt : std::optional(site.policy.path);
    if (is_new ? must_be_kept : !is_as_stored(repair, *stored)) store(repair, history);
    if (!goes_ahead) return result_.actions.push_back(std::move(action));
    if (repair.phase == RepairPhase::proposed) ledger_.record(repair, RepairPhase::draining, "admitted");
    admitted_.push_back({std::move(repair), site, std::move(lock)});
  }

  // A host has one open repair at most.
  void store(Repair& repair, std::vector<Repair> history) {
    for (auto& earlier : history) {
      if (!earlier.is_open() || earlier.id == repair.id) continue;
      earlier.reason = fmt::format("repair {} has taken its place", repair.id);
      ledger_.record(earlier, RepairPhase::superseded, earlier.reason);
    }
    ledger_.record(repair, repair.phase, repair.reason);
  }

  // The kernel releases it, however its holder ends.
  os::Descriptor lock_host(const Repair& repair) const {
    return lock_file(request_.state_dir / "repairs" / (lower_case(repair.fault.host) + ".lock"));
  }

  void report_busy(const Repair& repair) {
    result_.actions.push_back(
        {repair, ActionState::blocked, "another 'mndiag repair' is at work on this host"});
  }

  void carry_out() {
    std::vector<std::future<RepairResult>> hosts;
    for (auto& admitted : admitted_) {
      hosts.push_back(std::async(std::launch::async, [&] {
        const os::Descriptor lock = std::move(admitted.lock);
        return HostRepair(admitted.repair, admitted.site, request_).carry_out();
      }));
    }
    for (auto& host : hosts) {
      RepairResult result = host.get();
      result_.actions.insert(result_.actions.end(), result.actions.begin(), result.actions.end());
      if (!result_.failure) result_.failure = std::move(result.failure);
    }
  }

  RepairRequest request_;
  RepairLedger ledger_;
  std::mutex steps_mutex_;
  std::map<std::string, RepairSite> sites_;  // By the remembered policy's path.
  std::map<const RepairSite*, Breaker> breakers_;
  std::vector<Admitted> admitted_;
  RepairResult result_;
};

}  // namespace

RepairResult repair(const RepairRequest& request) { return RepairRound(request).perform(); }

}  // namespace mndiag::repair
