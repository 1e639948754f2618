#include "results/repair/planner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "results/model/text.hpp"
#include "results/repair/placeholders.hpp"

namespace mndiag::repair {
namespace {

std::string span_text(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.0f} h", seconds / 3600);
}

std::string lack_of_command(const Repair& repair, const RepairPolicy& policy) {
  const auto command = policy.commands.find(repair.remedy);
  if (command == policy.commands.end())
    return repair.remedy == Remedy::restart_job
               ? ""
               : "the policy has no command for " + remedy_word(repair.remedy);
  const std::string unfilled = unfilled_placeholder(command->second.arguments, placeholder_values(repair));
  return unfilled.empty()
             ? ""
             : fmt::format("the evidence does not name the {} for {}", unfilled, remedy_word(repair.remedy));
}

// A step that the site cannot take is passed over, but never straight to `replace`.
Repair proposal(const HostFault& fault, Remedy lightest, const RepairPolicy& policy, std::string reason) {
  Repair repair{
      .id = "new", .fault = fault, .remedy = lightest, .reason = std::move(reason), .policy = policy.path};
  if (const std::string lack = lack_of_command(repair, policy);
      !lack.empty() && lightest < Remedy::reboot && policy.commands.contains(Remedy::reboot)) {
    repair.remedy = Remedy::reboot;
    repair.reason += "; " + lack;
  }
  repair.id = repair_id(fault, repair.remedy);
  if (repair.remedy == Remedy::replace && fault.may_be_software) repair.doubt = "the cause may be software";
  return repair;
}

Repair nothing_to_do(const HostFault& fault, RepairPhase phase, std::string reason) {
  return {.fault = fault, .phase = phase, .reason = std::move(reason)};
}

const Repair* last_acted(const std::vector<Repair>& history,
                         const std::function<bool(const Repair&)>& counts) {
  const auto found = std::find_if(history.rbegin(), history.rend(), [&](const Repair& repair) {
    return repair.acted > 0 && !repair.is_open() && counts(repair);
  });
  return found == history.rend() ? nullptr : &*found;
}

bool is_remembered(const Repair& repair, const RepairPolicy& policy) {
  return seconds_since_1970() - repair.acted < policy.limits.memory;
}

Repair first_proposal(const HostFault& fault, const std::vector<Repair>& history,
                      const RepairPolicy& policy) {
  if (fault.remedy == Remedy::none) return {.fault = fault};
  const Repair* earlier = last_acted(history, [&](const Repair& repair) {
    return repair.fault.concerns(fault.kind().source) && is_remembered(repair, policy);
  });
  Repair repair = proposal(fault, fault.remedy, policy, fault.message);
  if (earlier == nullptr || earlier->remedy == Remedy::replace || earlier->remedy < repair.remedy)
    return repair;
  return proposal(fault, next_remedy(earlier->remedy, fault.kind().source), policy,
                  fmt::format("{}; it has returned after {}", fault.message, remedy_word(earlier->remedy)));
}

bool is_dated(const HostFault& fault) {
  constexpr double clock_error = 600;
  return fault.time && *fault.time <= seconds_since_1970() + clock_error;
}

// The fault that calls for the heaviest action leads. Among equals an open proposal keeps its id.
Repair joint_proposal(const std::vector<HostFault>& faults, const std::vector<Repair>& history,
                      const RepairPolicy& policy) {
  const auto open = std::ranges::find_if(history, &Repair::is_open);
  const auto is_open = [&](const Repair& repair) { return open != history.end() && open->id == repair.id; };
  std::vector<Repair> each;
  for (const auto& fault : faults) each.push_back(first_proposal(fault, history, policy));
  std::ranges::stable_sort(each, std::greater(), [&](const Repair& one) {
    return std::tuple(one.remedy, is_dated(one.fault), is_open(one), one.fault.time);
  });
  HostFault all = each.front().fault;
  for (const auto& other : each | std::views::drop(1)) all.absorb(other.fault);
  Repair repair = proposal(all, each.front().remedy, policy, each.front().reason);
  std::ranges::transform(each, std::back_inserter(repair.parts), &Repair::fault);

  const Repair* last = last_acted(history, [](const Repair&) { return true; });
  if (last != nullptr && repair.fault.time && *repair.fault.time <= last->updated) {
    repair.doubt = fmt::format("the fault is from before the end of repair {}, which was only {}", last->id,
                               remedy_word(last->remedy));
  }
  if (last != nullptr && last->remedy == Remedy::replace && is_remembered(*last, policy))
    repair.doubt = "the host was already handed over for replacement";
  if (!is_dated(repair.fault)) repair.doubt = "the evidence's age is unknown";
  if (is_open(repair)) repair.approved_by = open->approved_by;
  return repair;
}

// A mere proposal does not count, as it is made afresh: the policy and the other faults may have changed.
std::vector<Repair> repairs_of(const HostFault& fault, const std::vector<Repair>& history) {
  std::vector<Repair> known;
  std::ranges::copy_if(history, std::back_inserter(known), [&](const Repair& repair) {
    const bool is_proposal =
        repair.phase == RepairPhase::superseded || (repair.is_open() && !repair.has_taken_host());
    return !is_proposal && std::ranges::count(repair.faults(), fault.evidence, &HostFault::evidence) > 0;
  });
  return known;
}

// Of these and of an open proposal's faults, those that are fresh and have had no repair. Empty unless one of
// these is.
std::vector<HostFault> outstanding(const std::vector<HostFault>& faults, const std::vector<Repair>& history,
                                   const RepairLimits& limits) {
  std::vector<HostFault> found;
  const auto take = [&](const HostFault& fault) {
    if (fault.refusal.empty() && staleness(fault, history, limits).empty() &&
        repairs_of(fault, history).empty() &&
        std::ranges::count(found, fault.evidence, &HostFault::evidence) == 0)
      found.push_back(fault);
  };
  std::ranges::for_each(faults, take);
  const auto open = std::ranges::find_if(history, &Repair::is_open);
  if (!found.empty() && open != history.end()) std::ranges::for_each(open->faults(), take);
  return found;
}

bool calls_for_repair(const HostFault& fault) {
  return fault.refusal.empty() && fault.remedy != Remedy::none;
}

// The action needs the policy's leave for the fault that calls for it, and each other fault for its own
// action, since the repair closes that too. restart-job asks nothing of the host.
std::string lack_of_leave(const Repair& repair, const RepairPolicy& policy) {
  std::vector<HostFault> faults = repair.faults();
  std::erase_if(faults, [&](const HostFault& fault) {
    return fault.evidence != repair.fault.evidence && fault.remedy <= Remedy::restart_job;
  });
  for (const auto& fault : faults) {
    const Remedy remedy = fault.evidence == repair.fault.evidence ? repair.remedy : fault.remedy;
    for (const auto& kind : fault.kinds) {
      if (policy.allows(remedy, kind)) continue;
      return fmt::format(
          "no policy allows {} by itself for {}", remedy_word(remedy),
          kind.xid ? fmt::format("Xid {}", *kind.xid) : fmt::format("a {} fault", name_of(kind.source)));
    }
  }
  return "";
}

std::string need_for_approval(const Repair& repair, const RepairSite& site) {
  if (!repair.approved_by.empty()) return "";
  if (!repair.doubt.empty()) return repair.doubt;
  if (std::string lack = lack_of_leave(repair, site.policy); !lack.empty()) return lack;
  const SlurmNode* node = site.node(repair.fault.host);
  if (node != nullptr && node->is_held_by_another() && repair.phase == RepairPhase::proposed &&
      repair.follows.empty())
    return fmt::format("someone else took it out of service, for {}", quote(node->reason));
  return "";
}

// What a person's approval does not override either.
std::string obstacle(const Repair& repair, const std::vector<Repair>& history, const RepairSite& site) {
  const RepairPolicy& policy = site.policy;
  if (site.nodes && site.node(repair.fault.host) == nullptr)
    return fmt::format(R"(it is not one of {} nodes; such a host needs a policy with scheduler = "none")",
                       policy.scheduler == Scheduler::kubernetes ? "Kubernetes'" : "Slurm's");
  if (repair.remedy != Remedy::replace) {
    const std::string flaw =
        flaw_in_verification(repair.fault, policy.diagnostic, site.diagnostic_for(repair.fault));
    if (!flaw.empty()) return flaw;
  }
  if (repair.phase >= RepairPhase::acting) return "";
  if (const SlurmNode* node = site.node(repair.fault.host);
      node != nullptr && repair.remedy != Remedy::replace &&
      is_drained_beyond_proof(*node, repair, history, site)) {
    return fmt::format(
        "it is drained for {}, of which a diagnostic on CPUs says nothing; repair from that evidence",
        quote(node->reason));
  }

  if (const auto command = policy.commands.find(repair.remedy); command != policy.commands.end()) {
    const std::string& program = command->second.arguments.front();
    if (!site.can_run(program)) return fmt::format("the policy's command {} cannot be run", quote(program));
  }
  const Repair* last = last_acted(history, [](const Repair&) { return true; });
  const double rest = last == nullptr ? 0 : last->updated + policy.limits.cool_down - seconds_since_1970();
  if (rest > 0 && !repair.has_taken_host())
    return fmt::format("the cool-down after repair {} lasts another {}", last->id, span_text(rest));
  return "";
}

std::vector<Repair> plan_actions(const std::vector<HostFault>& faults, const std::vector<Repair>& history,
                                 const RepairSite& site) {
  const auto busy = std::ranges::find_if(history, &Repair::has_taken_host);
  const std::vector<HostFault> fresh = outstanding(faults, history, site.policy.limits);
  if (busy == history.end() && std::ranges::any_of(fresh, calls_for_repair))
    return {joint_proposal(fresh, history, site.policy)};

  // There is nothing new to do, so the latest fault that says most tells why.
  const HostFault& fault = *std::ranges::max_element(
      faults | std::views::reverse, {},
      [](const HostFault& one) { return std::pair(one.refusal.empty(), calls_for_repair(one)); });
  if (!fault.refusal.empty()) return {nothing_to_do(fault, RepairPhase::withdrawn, fault.refusal)};
  if (fault.remedy == Remedy::none)
    return {nothing_to_do(fault, RepairPhase::done, "no repair is recommended for " + fault.message)};
  std::vector<Repair> known = repairs_of(fault, history);
  if (busy != history.end() && std::ranges::count(known, busy->id, &Repair::id) == 0) return {*busy};
  if (!known.empty()) return known;
  return {nothing_to_do(fault, RepairPhase::withdrawn, staleness(fault, history, site.policy.limits))};
}

}  // namespace

const SlurmNode* RepairSite::node(const std::string& host) const {
  return nodes ? find_slurm_node(*nodes, host) : nullptr;
}

std::string staleness(const HostFault& fault, const std::vector<Repair>& history,
                      const RepairLimits& limits) {
  if (!fault.time) return "";
  if (const double age = seconds_since_1970() - *fault.time; age > limits.max_evidence_age)
    return fmt::format("the evidence is stale: {} old, and the limit is {}", span_text(age),
                       span_text(limits.max_evidence_age));
  const Repair* last = last_acted(history, [&](const Repair& past) { return past.remedy >= fault.remedy; });
  if (last == nullptr || *fault.time > last->updated) return "";
  return fmt::format("the evidence is stale: it is from before the end of repair {} ({})", last->id,
                     remedy_word(last->remedy));
}

std::vector<Repair> plan_repairs(std::vector<HostFault> faults, const std::vector<Repair>& history,
                                 const RepairSite& site) {
  std::vector<Repair> plan;
  const auto needs_inspection = [&](const HostFault& fault) {
    return !fault.inspection.empty() && staleness(fault, {}, site.policy.limits).empty();
  };
  if (const auto found = std::ranges::find_if(faults, needs_inspection); found != faults.end()) {
    plan.push_back(nothing_to_do(*found, RepairPhase::withdrawn, found->refusal));
    std::erase_if(faults, needs_inspection);
    for (auto& fault : faults) fault.inspection = plan.front().fault.inspection;
  }
  if (!faults.empty()) std::ranges::move(plan_actions(faults, history, site), std::back_inserter(plan));
  return plan;
}
bool is_drained_beyond_proof(const SlurmNode& node, const Repair& repair, const std::vector<Repair>& history,
                             const RepairSite& site) {
  if (!node.is_drained_by_mndiag() || site.diagnostic_for(repair.fault).backend != Backend::cpu) return false;
  const std::string reason = node.reason.substr(own_drain_prefix.size());
  for (const auto& earlier : history) {
    if (reason.starts_with(fmt::format("{}{} ", repair_drain_word, earlier.id)))
      return earlier.fault.needs_gpu_test();
  }
  if (contains(reason, xid_drain_mark) || contains(reason, gpu_drain_mark)) return true;
  // A slow rank's cause is unknown, and so is that of a repair in another ledger. A site that chose CPUs for
  // its diagnostic has no better test.
  const bool is_unknown = reason.starts_with("straggler ") || reason.starts_with(repair_drain_word);
  return is_unknown && site.policy.diagnostic.backend != Backend::cpu;
}

Repair escalation_of(const Repair& tried, const RepairPolicy& policy, std::string reason) {
  Repair next =
      proposal(tried.fault, next_remedy(tried.remedy, tried.fault.kind().source), policy, std::move(reason));
  next.parts = tried.parts;
  next.follows = tried.id;
  return next;
}

RepairAction assess(const Repair& repair, const std::vector<Repair>& history, const RepairSite& site) {
  RepairAction action{repair, ActionState::planned, repair.reason};
  if (const auto command = site.policy.commands.find(repair.remedy); command != site.policy.commands.end())
    action.command = fill_placeholders(command->second.arguments, placeholder_values(repair));
  const auto hold = [&](ActionState state, const std::string& why) {
    if (why.empty() || action.state != ActionState::planned) return;
    action.state = state;
    action.reason = fmt::format("{} ({})", why, repair.reason);
  };
  if (!repair.is_open()) {
    action.state = repair.phase == RepairPhase::done     ? ActionState::done
                   : repair.phase == RepairPhase::failed ? ActionState::failed
                                                         : ActionState::blocked;
    return action;
  }
  if (repair.follows.empty() && repair.phase < RepairPhase::acting)
    hold(ActionState::blocked, staleness(repair.fault, history, site.policy.limits));
  if (repair.phase < RepairPhase::acting) {
    const std::string lack = lack_of_command(repair, site.policy);
    action.lacks_command = !lack.empty() && action.state == ActionState::planned;
    hold(ActionState::blocked, lack);
    hold(ActionState::needs_approval, need_for_approval(repair, site));
  }
  hold(ActionState::blocked, obstacle(repair, history, site));
  return action;
}

Breaker::Breaker(const std::vector<Repair>& open, const RepairSite& site) : fleet_size_(site.fleet_size) {
  const double percent = site.policy.limits.max_fleet_percent;
  limit_ = percent == 0 ? 0
                        : std::max<std::size_t>(
                              1, static_cast<std::size_t>(static_cast<double>(fleet_size_) * percent / 100));
  for (const auto& repair : open) {
    if (repair.has_taken_host()) taken_.insert(lower_case(repair.fault.host));
  }
  for (const auto& [name, node] : site.nodes.value_or(SlurmNodes{})) {
    if (node.is_drained_by_mndiag() &&
        node.reason.substr(own_drain_prefix.size()).starts_with(repair_drain_word))
      taken_.insert(lower_case(name));
  }
}

std::string Breaker::admit(const Repair& repair) {
  const std::string host = lower_case(repair.fault.host);
  if (taken_.contains(host) || taken_.size() < limit_) {
    taken_.insert(host);
    return "";
  }
  return fmt::format("the breaker allows {} of {} under repair, and there are {} ({})", limit_,
                     count_of(fleet_size_, "host"), taken_.size(), repair.reason);
}

}  // namespace mndiag::repair
