#include "results/verdicts/fabric_faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "results/model/text.hpp"
#include "results/topology/cable_checks.hpp"

namespace mndiag::verdicts {
namespace {

using localisation::FabricCause;
using localisation::FabricPart;

// The finding of such a cause has the switch for its subject.
bool has_slow_uplinks(const FabricCause& cause) {
  return cause.slow && !cause.is_partial && cause.candidates.size() == 1 &&
         cause.candidates.front().only_uplinks;
}

class FabricJudge {
 public:
  FabricJudge(const RunRecords& evidence, const std::vector<SentTransfer>& transfers, Ledger& ledger)
      : evidence_(evidence),
        map_(evidence.plan().topology),
        graph_(map_),
        paths_(graph_),
        trials_(fabric_trials_of(evidence.plan(), transfers)),
        ledger_(ledger) {}

  // Returns the transfers that its findings explain.
  std::vector<SentTransfer> judge() {
    std::vector<topology::CableFault> faults = topology::check_cables(graph_);
    std::vector<SentTransfer> explained;
    for (const FabricCause& cause :
         localisation::localise_in_fabric(paths_, trials_.trials, trials_.least_loss)) {
      for (const std::size_t trial : cause.trials)
        std::ranges::copy(trials_.sources[trial], std::back_inserter(explained));
      Finding finding = cause.slow ? slowness_of(cause) : failure_of(cause);
      if (!settle_by_readings(cause, finding, faults)) enter(cause, std::move(finding));
    }
    for (auto& fault : faults) {
      const Ranks behind = ranks_on(graph_.adapters_behind(fault.node));
      ledger_.enter(evidence_.where([&](const Subject& subject) {
        return std::ranges::binary_search(behind, subject.rank) ||
               std::ranges::count(fault.hosts, subject.host->name) > 0;
      }),
                    std::move(fault.finding));
    }
    const char* const off_the_map =
        "its traffic does not cross the network of the map, so that was not tested";
    for (int rank = 0; rank < std::ssize(trials_.adapters); ++rank) {
      if (trials_.adapters[rank].empty()) ledger_.excuse(rank, off_the_map);
    }
    return explained;
  }

  void judge_minimums(const std::function<bool(const record::Figure&)>& is_below,
                      const std::function<Finding(const record::Figure&)>& finding_for) {
    for (std::size_t at = 0; at < trials_.trials.size(); ++at) {
      trials_.trials[at].failed = std::ranges::any_of(
          trials_.sources[at], [&](const SentTransfer& sent) { return is_below(sent.record->figure); });
      trials_.trials[at].rate.reset();
    }
    std::vector<FabricCause> causes = localisation::localise_in_fabric(paths_, trials_.trials, 0);
    // When most are too slow, the few that are not single nobody out.
    if (3 * std::ranges::count(trials_.trials, true, &localisation::FabricTrial::failed) >
        2 * std::ssize(trials_.trials)) {
      FabricCause all;
      for (const auto& cause : causes)
        all.trials.insert(all.trials.end(), cause.trials.begin(), cause.trials.end());
      causes = {all};
    }
    for (const FabricCause& cause : causes) enter(cause, finding_for(slowest_of(cause).record->figure));
  }

 private:
  [[nodiscard]] const SentTransfer& slowest_of(const FabricCause& cause) const {
    const SentTransfer* slowest = &trials_.sources[cause.trials.front()].front();
    const auto rate = [](const SentTransfer& sent) {
      return sent.record->outcome == TransferOutcome::verified ? sent.record->figure.value : -1;
    };
    for (const std::size_t trial : cause.trials) {
      for (const SentTransfer& sent : trials_.sources[trial])
        slowest = rate(sent) < rate(*slowest) ? &sent : slowest;
    }
    return *slowest;
  }

  [[nodiscard]] Finding slowness_of(const FabricCause& cause) const {
    const bool is_of_uplinks = has_slow_uplinks(cause);
    const std::string subject = is_of_uplinks ? name_of_part(cause.candidates.front()) + "'s uplinks carry"
                                : cause.is_partial || cause.candidates.empty()
                                    ? "some transfers run at"
                                    : "transfers through it run at";
    const char* standard = cause.is_by_design ? "what the map's speeds allow"
                           : is_of_uplinks    ? "what its peers' do"
                                              : "the rate of others";
    return finding_on_path(FaultCode::slow_transfer,
                           fmt::format("{} {:.0f}% of {}", subject, 100 * cause.ratio, standard), Path::rdma);
  }

  [[nodiscard]] Finding failure_of(const FabricCause& cause) const {
    const SentTransfer& example = slowest_of(cause);
    const bool hung = example.record->outcome == TransferOutcome::hang;
    const auto failures =
        std::ranges::count_if(cause.trials, [&](std::size_t trial) { return trials_.trials[trial].failed; });
    return finding_on_path(
        hung ? FaultCode::hang : FaultCode::transfer_failed,
        fmt::format("the transfers of {} {}, such as between {} and {} ({})", count_of(failures, "pair"),
                    hung ? "hung" : "failed", evidence_.describe({example.from}),
                    evidence_.describe({example.record->figure.peer}), example.record->detail),
        Path::rdma);
  }

  // What the switches hold against a cable among the candidates names that cable. A switch that was traced
  // for itself, or the choice among spines, is no one cable's doing.
  bool settle_by_readings(const FabricCause& cause, const Finding& finding,
                          std::vector<topology::CableFault>& faults) const {
    const bool is_about_cables = std::ranges::all_of(cause.candidates, [&](const FabricPart& part) {
      return part.scope == Scope::cable || (part.only_uplinks && map_.nodes[part.number].routes.empty());
    });
    const auto fault = std::ranges::find_if(faults, [&](const topology::CableFault& one) {
      return one.finding.severity == Severity::error && one.cables.size() == 1 &&
             std::ranges::count(cause.cables, one.cables[0]) > 0;
    });
    const Criteria& criteria = evidence_.plan().criteria;
    if (!is_about_cables || fault == faults.end() ||
        criteria.weighed(fault->finding).severity > criteria.weighed(finding).severity)
      return false;
    fault->finding.message +=
        cause.slow ? fmt::format("; transfers run at {:.0f}% of the rate of others", 100 * cause.ratio)
                   : "; " + finding.message;
    return true;
  }

  [[nodiscard]] Ranks ranks_on(const std::vector<int>& adapters) const {
    const std::set<int> wanted(adapters.begin(), adapters.end());
    return evidence_.where([&](const Subject& subject) {
      return std::ranges::any_of(trials_.adapters[subject.rank],
                                 [&](int adapter) { return wanted.contains(adapter); });
    });
  }

  [[nodiscard]] std::string name_of_part(const FabricPart& part) const {
    if (part.scope == Scope::cable) return topology::cable_name(graph_, part.number);
    return part.scope == Scope::host ? map_.nodes[part.number].host : map_.nodes[part.number].name;
  }

  [[nodiscard]] Ranks ranks_behind(const FabricCause& cause) const {
    std::vector<int> adapters;
    std::set<int> ranks;
    for (const FabricPart& part : cause.candidates) {
      const int node = part.scope == Scope::cable ? graph_.lower_end(part.number) : part.number;
      if (part.scope != Scope::host)
        std::ranges::copy(graph_.adapters_behind(node), std::back_inserter(adapters));
      for (const auto& subject : evidence_.subjects()) {
        if (part.scope == Scope::host && subject.host->name == map_.nodes[node].host)
          ranks.insert(subject.rank);
      }
    }
    for (const int rank : ranks_on(adapters)) ranks.insert(rank);
    for (const std::size_t trial : cause.candidates.empty() ? cause.trials : std::vector<std::size_t>()) {
      for (const SentTransfer& sent : trials_.sources[trial])
        ranks.insert({sent.from, sent.record->figure.peer});
    }
    return {ranks.begin(), ranks.end()};
  }

  // A host's cable that has counted no error under the load leaves its adapter.
  void name_one_part(const FabricPart& part, Finding& finding) const {
    finding.scope = part.scope;
    finding.next_step = part.scope == Scope::cable
                            ? "Reseat or replace the cable, and read the error counters at both its ends."
                        : part.only_uplinks
                            ? "Check the switch's uplinks, and their ports at both ends."
                            : "Read the switch's log, and check its ports, its temperature and its power.";
    const int end = part.scope == Scope::cable ? graph_.lower_end(part.number) : part.number;
    const FabricNode& node = map_.nodes[end];
    if (node.is_switch()) return;
    finding.port = node.aliases.empty() ? node.adapter : node.aliases.front();
    if (map_.counter_readings < 2 || map_.cables[part.number].reading) return;
    finding.scope = Scope::adapter;
    finding.parts = {node.name};
    finding.message += fmt::format(", and its cable to {} counted no error",
                                   map_.end_name(graph_.leaf_of(end), map_.cables[part.number].to_port));
    finding.next_step = "Check the adapter, its PCIe link and the GPU beside it, with 'mndiag triage'.";
  }

  void enter(const FabricCause& cause, Finding finding) {
    constexpr std::size_t most_named = 8;
    const std::vector<FabricPart>& parts = cause.candidates;
    finding.limit.reset();
    if (parts.size() == 1 && parts.front().scope == Scope::host) {
      finding.scope = Scope::host;
      finding.message += ", on each of its adapters";
      return ledger_.enter(ranks_behind(cause), std::move(finding));
    }
    finding.scope = Scope::ambiguous;
    finding.remedy = Remedy::inspect;
    for (const FabricPart& part : parts) finding.parts.push_back(name_of_part(part));
    finding.next_step =
        parts.empty() ? "Check the routes and firewalls between them, and that the map is right."
                      : "Read the error counters of these, or give the routes; see 'man mndiag-fabric'.";
    if (parts.size() == 1) name_one_part(parts.front(), finding);
    std::vector<std::string> names = finding.parts;
    if (names.size() > most_named) {
      names.resize(most_named);
      names.push_back(fmt::format("and {} more", parts.size() - most_named));
    }
    if (parts.empty()) {
      finding.message += ", which fits no part of the map";
    } else if (!has_slow_uplinks(cause)) {
      finding.message =
          fmt::format("{}{}: {}", parts.size() > 1 ? "One of " : "", join(names, "; "), finding.message);
    }
    if (!parts.empty()) finding.next_step = fmt::format("{}: {}", join(names, "; "), finding.next_step);
    ledger_.enter(ranks_behind(cause), std::move(finding));
  }

  const RunRecords& evidence_;
  const Topology& map_;
  topology::Graph graph_;
  topology::Paths paths_;
  FabricTrials trials_;
  Ledger& ledger_;
};

}  // namespace

void judge_fabric(const RunRecords& evidence, std::vector<SentTransfer>& transfers, Ledger& ledger,
                  Outliers& outliers) {
  for (const SentTransfer& sent : FabricJudge(evidence, transfers, ledger).judge())
    outliers.insert(&sent.record->figure);
  std::erase_if(transfers, [&](const SentTransfer& sent) { return outliers.contains(&sent.record->figure); });
}

void judge_fabric_minimums(const RunRecords& evidence, const std::vector<SentTransfer>& transfers,
                           const std::function<bool(const record::Figure&)>& is_below,
                           const std::function<Finding(const record::Figure&)>& finding_for, Ledger& ledger) {
  if (!transfers.empty()) FabricJudge(evidence, transfers, ledger).judge_minimums(is_below, finding_for);
}

}  // namespace mndiag::verdicts
