#include "results/watch/findings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/attribution/hangs/stuck_ranks.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag::watch {
namespace {

template <class T>
std::vector<T> sorted_once(std::vector<T> values) {
  const std::set<T> all(values.begin(), values.end());
  return {all.begin(), all.end()};
}

attribution::Attribution without_a_cause(attribution::JobOutcome outcome, std::string summary) {
  return {.outcome = outcome,
          .domain = attribution::FaultDomain::unattributed,
          .sub_domain = "unattributed",
          .summary = std::move(summary),
          .evidence_status = attribution::EvidenceStatus::partial};
}

void put_down_to(const HostSign& sign, WatchEvent& event) {
  event.nodes = sign.hosts;
  if (event.ranks.empty()) event.ranks = sign.ranks;
  attribution::Attribution& attribution = *event.attribution;
  attribution.domain = sign.domain;
  attribution.sub_domain = sign.sub_domain;
  attribution.summary = event.message;
  attribution.nodes = sign.hosts;
  attribution.root_cause = sign.cause;
  event.saw_cause = true;
  attribution.candidates.clear();
  std::erase_if(attribution.suspects,
                [&](const auto& host) { return std::ranges::count(sign.hosts, host) > 0; });
}

std::string silence_text(const Silence& silence) {
  if (!silence.last_step) return fmt::format("No step yet, and no output for {:.0f} s", silence.seconds);
  const std::string text =
      fmt::format("No progress for {:.0f} s after step {}", silence.seconds, *silence.last_step);
  if (silence.phase == JobPhase::stepping)
    return fmt::format("{}, where {:.2g} s is usual", text, silence.usual);
  if (silence.phase == JobPhase::pausing) return text + ", in a checkpoint, an evaluation or the like";
  return text + (silence.phase == JobPhase::finished ? ", its last" : ", during start-up");
}

std::string names_of_writers(const WatchEvent& event, const Lag& lag) {
  std::vector<std::string> ranks;
  for (const int rank : event.ranks) ranks.push_back(std::to_string(rank));
  const std::string hosts = printable(fold_host_names(event.nodes));
  if (ranks.empty()) return hosts.empty() ? "The writer of " + quote(lag.writers.front().log) : hosts;
  return fmt::format("{} {}{}", ranks.size() > 1 ? "Ranks" : "Rank", join(ranks, ", "),
                     hosts.empty() ? "" : " on " + hosts);
}

}  // namespace

WatchEvent ending_event(attribution::Attribution attribution) {
  const auto kind = attribution.outcome == attribution::JobOutcome::failed ? WatchEventKind::crash
                    : attribution.outcome == attribution::JobOutcome::hung ? WatchEventKind::hang
                                                                           : WatchEventKind::completed;
  WatchEvent event{.event = kind, .message = attribution.summary, .confirmed = true};
  // Where an application's bug struck is no reason for a hook to act on that node.
  if (kind != WatchEventKind::completed && attribution.sub_domain != "application")
    event.nodes = attribution.nodes;
  event.ranks = attribution.ranks;
  event.attribution = std::move(attribution);
  return event;
}

WatchEvent hang_event(const Silence& silence, attribution::Attribution logged,
                      const std::optional<HostSign>& sign, const std::vector<std::string>& suspects) {
  WatchEvent event{.event = WatchEventKind::hang, .message = silence_text(silence)};
  logged.suspects.insert(logged.suspects.end(), suspects.begin(), suspects.end());
  logged.suspects = sorted_once(logged.suspects);
  // A cause that is not fatal may be long past, so it convicts nobody.
  if (logged.sub_domain != "application") {
    attribution::Attribution open = without_a_cause(attribution::JobOutcome::hung, event.message + ".");
    open.suspects = logged.suspects;
    open.suspects.insert(open.suspects.end(), logged.nodes.begin(), logged.nodes.end());
    open.suspects = sorted_once(open.suspects);
    open.symptoms = std::move(logged.symptoms);
    open.attempt = std::move(logged.attempt);
    logged = std::move(open);
  }
  logged.outcome = attribution::JobOutcome::hung;
  const bool is_located = !sign && logged.root_cause && attribution::is_hang_rule(logged.root_cause->rule);
  if (is_located) event.ranks = logged.ranks;
  event.message += sign         ? fmt::format(": {}.", sign->cause.message)
                   : is_located ? ". " + logged.summary
                                : ".";
  event.attribution = std::move(logged);
  event.confirmed = sign.has_value();
  if (sign) put_down_to(*sign, event);
  return event;
}

WatchEvent straggler_event(const std::optional<Lag>& lag, const std::optional<HostSign>& throttled,
                           const HostSigns& hosts) {
  WatchEvent event{.event = WatchEventKind::straggler};
  const bool is_named = lag && !lag->writers.empty();
  if (is_named) {
    for (const auto& writer : lag->writers) {
      if (writer.rank) event.ranks.push_back(*writer.rank);
      if (std::string host = hosts.host_of(writer); !host.empty()) event.nodes.push_back(std::move(host));
    }
    event.ranks = sorted_once(event.ranks);
    event.nodes = sorted_once(event.nodes);
    event.message = fmt::format("{}: {}", names_of_writers(event, *lag), lag->how);
  } else {
    event.message =
        lag ? "The whole job has slowed down, to " + lag->how : "The job's steps show no slowdown yet";
  }
  const bool is_explained = throttled && (!is_named || throttled->hosts == event.nodes);
  event.message += is_explained ? fmt::format("; {}.", throttled->cause.message)
                   : is_named   ? "."
                                : "; nothing shows which rank or GPU is responsible.";
  // Being slow says where, but not why: it may be the rank's share of the work.
  event.attribution = without_a_cause(attribution::JobOutcome::running, event.message);
  event.attribution->suspects = event.nodes;
  if (is_explained) put_down_to(*throttled, event);
  event.confirmed = lag && !event.nodes.empty();
  return event;
}

}  // namespace mndiag::watch
