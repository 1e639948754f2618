#include "results/verdicts/causes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "results/model/text.hpp"
#include "results/verdicts/slow_devices.hpp"

namespace mndiag::verdicts {
namespace {

std::string list_of(const RunRecords& evidence, const std::vector<localisation::Part>& candidates) {
  constexpr std::size_t most = 6;
  std::vector<std::string> items;
  for (std::size_t i = 0; i < std::min(candidates.size(), most); ++i) {
    const localisation::Part& part = candidates[i];
    items.push_back(fmt::format("{} {}{}", name_of(part.scope), evidence.describe(part.ranks),
                                part.direction ? fmt::format(" ({})", name_of(*part.direction)) : ""));
  }
  return join(items, "; ") +
         (candidates.size() > most ? fmt::format(" and {} more", candidates.size() - most) : "");
}

void enter_cause(const RunRecords& evidence, const localisation::Cause& cause, bool is_certain,
                 Finding finding, Ledger& ledger) {
  const localisation::Part& part = cause.candidates.front();
  const bool is_named = is_certain && cause.candidates.size() == 1;
  finding.scope = is_named ? part.scope : Scope::ambiguous;
  finding.direction = is_named ? part.direction : std::nullopt;
  if (cause.candidates.size() > 1) {
    finding.message += fmt::format(". It fits each of: {}", list_of(evidence, cause.candidates));
    if (finding.kind != FindingKind::prerequisite)
      finding.next_step = "Run mnnvbandwidth with more hosts, so that each candidate has other partners.";
  }
  std::set<int> named;
  for (const auto& candidate : cause.candidates) named.insert(candidate.ranks.begin(), candidate.ranks.end());
  ledger.enter({named.begin(), named.end()}, std::move(finding));
}

std::string slowness_text(const localisation::Cause& cause, const record::Figure& example) {
  const localisation::Part& part = cause.candidates.front();
  const double percent = 100 * cause.ratio;
  if (cause.candidates.size() > 1 || part.scope == Scope::link)
    return fmt::format("transfers run at {:.0f}% of the rate of others, as in {}", percent, example.testcase);
  if (part.direction == Direction::send)
    return fmt::format("sends at {:.0f}% of its peers' rate and receives normally", percent);
  if (part.direction)
    return fmt::format("receives at {:.0f}% of its peers' rate and sends normally", percent);
  return part.scope == Scope::rack
             ? fmt::format("transfers between these hosts and the rest run at {:.0f}% of the rate of others",
                           percent)
             : fmt::format("sends and receives at {:.0f}% of its peers' rate", percent);
}

}  // namespace

void enter_slow_cause(const RunRecords& evidence, const localisation::Cause& cause, int from,
                      const record::Figure& example, bool is_certain, Ledger& ledger) {
  Finding finding = finding_on_path(FaultCode::slow_transfer, slowness_text(cause, example), example.path);
  if (cause.ratio > 0) {
    finding.limit = {example.testcase, example.path, example.unit,
                     rate_to_regain(example.value, example.value / cause.ratio, evidence.plan().backend),
                     evidence[from].host != evidence[example.peer].host};
  }
  enter_cause(evidence, cause, is_certain, std::move(finding), ledger);
}

void enter_failed_cause(const RunRecords& evidence, const localisation::Cause& cause,
                        const TransferTrials& trials, Ledger& ledger) {
  const auto outcome_of = [&](std::size_t trial) { return trials.sources[trial].record->outcome; };
  std::map<TransferOutcome, std::size_t> counts;
  for (const std::size_t trial : cause.trials) ++counts[outcome_of(trial)];
  counts.erase(TransferOutcome::verified);
  const TransferOutcome usual =
      std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; })->first;
  const SentTransfer& example = trials.sources[*std::ranges::find(cause.trials, usual, outcome_of)];

  const localisation::Part& part = cause.candidates.front();
  const char* which = cause.candidates.size() > 1 || part.scope == Scope::link ? "between them"
                      : !part.direction                                        ? "to or from it"
                      : part.direction == Direction::send                      ? "from it"
                                                                               : "to it";
  static const std::map<TransferOutcome, std::pair<FaultCode, const char*>> faults{
      {TransferOutcome::wrong_data, {FaultCode::wrong_data, "had wrong data"}},
      {TransferOutcome::hang, {FaultCode::hang, "hung"}},
      {TransferOutcome::error, {FaultCode::transfer_failed, "failed"}},
      {TransferOutcome::no_access, {FaultCode::imex_unavailable, "could not map the other end's memory"}}};
  const auto& [code, what] = faults.at(usual);
  const record::Figure& figure = example.record->figure;
  const std::string message = fmt::format(
      "{} {} {}, such as from {} to {} ({})", count_of(counts[usual], "transfer"), which, what,
      evidence.describe({example.from}), evidence.describe({figure.peer}), example.record->detail);
  enter_cause(evidence, cause, true,
              usual == TransferOutcome::no_access
                  ? finding_of(code, message + ". This is no verdict on the hardware")
                  : finding_on_path(code, message, figure.path),
              ledger);
}

}  // namespace mndiag::verdicts
