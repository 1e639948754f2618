#include "results/verdicts/transfer_faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "results/model/text.hpp"
#include "results/verdicts/direct_faults.hpp"
#include "results/verdicts/transfer_trials.hpp"

namespace mndiag {
namespace {

class CauseReporter {
 public:
  CauseReporter(const Evidence& evidence, Ledger& ledger, const TransferTrials& trials)
      : evidence_(evidence), ledger_(ledger), trials_(trials) {}

  void report(const Cause& cause) {
    const Part& part = cause.candidates.front();
    const bool certain = cause.candidates.size() == 1;
    Finding finding = cause.slow ? slowness(cause, part) : breakage(cause, part);
    finding.scope = certain ? part.scope : Scope::ambiguous;
    finding.direction = certain ? part.direction : std::nullopt;
    if (finding.next_step.empty()) finding.next_step = advice(finding, part);
    if (!certain) finding.message += fmt::format(". It fits each of: {}", list_of(cause.candidates));

    std::set<int> named;
    for (const auto& candidate : cause.candidates)
      named.insert(candidate.ranks.begin(), candidate.ranks.end());
    const Ranks ranks(named.begin(), named.end());
    if (cause.slow && !evidence_.plan().criteria.fail_slow) {
      ledger_.warn(ranks, std::move(finding));
    } else {
      ledger_.by_scope(ranks, std::move(finding));
    }
  }

 private:
  [[nodiscard]] static Finding slowness(const Cause& cause, const Part& part) {
    const double percent = 100 * cause.ratio;
    std::string message = fmt::format("transfers run at {:.0f}% of the rate of others", percent);
    if (cause.candidates.size() == 1 && part.scope != Scope::link) {
      message = part.direction == Direction::send
                    ? fmt::format("sends at {:.0f}% of its peers' rate and receives normally", percent)
                : part.direction == Direction::receive
                    ? fmt::format("receives at {:.0f}% of its peers' rate and sends normally", percent)
                    : fmt::format("sends and receives at {:.0f}% of its peers' rate", percent);
    }
    return {.kind = FindingKind::slow, .message = message, .topic = Topic::speed};
  }

  [[nodiscard]] Finding breakage(const Cause& cause, const Part& part) const {
    std::map<TransferOutcome, std::size_t> counts;
    for (const std::size_t trial : cause.trials) ++counts[trials_.sources[trial].record->outcome];
    counts.erase(TransferOutcome::verified);
    const TransferOutcome usual =
        std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; })->first;
    const SentTransfer& example = trials_.sources[*std::ranges::find(
        cause.trials, usual, [&](std::size_t trial) { return trials_.sources[trial].record->outcome; })];
    const bool alone = cause.candidates.size() == 1;
    const char* which = !alone || part.scope == Scope::link ? "between them"
                        : !part.direction                   ? "to or from it"
                        : part.direction == Direction::send ? "from it"
                                                            : "to it";
    const auto described = [&](const char* what) {
      return fmt::format("{} {} {}, such as {} > {} ({})", count_of(counts[usual], "transfer"), which, what,
                         evidence_.name(example.from), evidence_.name(example.record->figure.peer),
                         example.record->detail);
    };
    switch (usual) {
      case TransferOutcome::wrong_data:
        return {
            .kind = FindingKind::corruption, .message = described("had wrong data"), .topic = Topic::data};
      case TransferOutcome::hang:
        return {.kind = FindingKind::hang, .message = described("hung"), .topic = Topic::aborted};
      case TransferOutcome::no_access:
        return {.kind = FindingKind::prerequisite,
                .message = described("could not map the other end's memory") +
                           ". This is no verdict on the hardware",
                .next_step =
                    "Check that 'nvidia-imex-ctl -N' shows every host READY, and that all use the same IMEX "
                    "channel.",
                .topic = Topic::fabric};
      default:
        return {.message = described("failed"),
                .topic = example.record->by_message ? Topic::nccl : Topic::nvlink};
    }
  }

  [[nodiscard]] std::string advice(const Finding& finding, const Part& part) const {
    const std::string& host = evidence_[part.ranks.front()].host->name;
    switch (finding.scope) {
      case Scope::device:
        if (finding.kind != FindingKind::slow || evidence_.plan().backend == Backend::cpu)
          return advice_for_device(evidence_, part.ranks.front());
        return fmt::format("Check the NVLinks, the PCIe link and the network adapter of {}.",
                           evidence_.describe(part.ranks));
      case Scope::host:
        return fmt::format("Check the network adapters, cables and switch ports of {}.", host);
      case Scope::link:
        return fmt::format("Check the cables, switches, routes and firewalls between {} and {}.",
                           evidence_.describe({part.ranks.front()}), evidence_.describe({part.ranks.back()}));
      case Scope::rack: return "Check the uplinks of the racks named.";
      default: return "Run again with more hosts, so that each candidate has other partners.";
    }
  }

  [[nodiscard]] std::string list_of(const std::vector<Part>& candidates) const {
    constexpr std::size_t most = 6;
    std::vector<std::string> items;
    for (std::size_t i = 0; i < std::min(candidates.size(), most); ++i) {
      const Part& part = candidates[i];
      items.push_back(fmt::format("{} {}{}", name_of(part.scope), evidence_.describe(part.ranks),
                                  part.direction ? fmt::format(" ({})", name_of(*part.direction)) : ""));
    }
    return join(items, ", ") +
           (candidates.size() > most ? fmt::format(" and {} more", candidates.size() - most) : "");
  }

  const Evidence& evidence_;
  Ledger& ledger_;
  const TransferTrials& trials_;
};

}  // namespace

std::set<const record::Transferred*> judge_transfers(const Evidence& evidence, Ledger& ledger) {
  // What involves a device that has already failed, or that someone else is using, needs no other cause.
  const auto set_aside = [&](int rank) {
    return evidence.is_rank(rank) && (ledger.is_blamed(rank) || ledger.is_excused(rank));
  };
  std::vector<SentTransfer> transfers;
  for (const auto& subject : evidence.subjects()) {
    for (const auto* transfer : subject.all<record::Transferred>()) {
      if (!set_aside(subject.rank) && !set_aside(transfer->figure.peer))
        transfers.push_back({subject.rank, transfer});
    }
  }
  const TransferTrials trials = trials_of(evidence.plan(), std::move(transfers));
  std::set<const record::Transferred*> outliers;
  CauseReporter reporter(evidence, ledger, trials);
  for (const auto& cause :
       localise_with_retests(places_of(evidence.plan()), trials.trials, trials.first_retest)) {
    reporter.report(cause);
    for (const std::size_t trial : cause.trials) outliers.insert(trials.sources[trial].record);
  }
  return outliers;
}

std::vector<std::string> unfinished_transfers(const Evidence& evidence, const Ledger& ledger) {
  struct Count {
    std::int64_t recorded = 0;
    std::int64_t verified = 0;
    std::int64_t unexplained = 0;
  };
  std::vector<Count> counts(evidence.subjects().size());
  for (const auto& subject : evidence.subjects()) {
    for (const auto* transfer : subject.all<record::Transferred>()) {
      const int to = transfer->figure.peer;
      const bool verified = transfer->outcome == TransferOutcome::verified;
      for (const auto& [end, other] : {std::pair(subject.rank, to), std::pair(to, subject.rank)}) {
        if (!evidence.is_rank(end)) continue;
        ++counts[end].recorded;
        counts[end].verified += verified ? 1 : 0;
        counts[end].unexplained += verified || (evidence.is_rank(other) && ledger.is_blamed(other)) ? 0 : 1;
      }
    }
  }
  std::vector<std::string> reasons;
  for (const auto& subject : evidence.subjects()) {
    const Count& count = counts[subject.rank];
    const auto* planned = subject.last<record::Planned>();
    if (planned != nullptr && planned->ends == 0) {
      reasons.emplace_back("all its work was waived");
    } else if (planned == nullptr || count.recorded < planned->ends || count.unexplained > 0 ||
               count.verified == 0) {
      reasons.emplace_back("not all its transfers were measured");
    } else {
      reasons.emplace_back();
    }
  }
  return reasons;
}

}  // namespace mndiag
