#include "results/attribution/matching/line_match.hpp"

#include <algorithm>

#include "results/logs/xid_decoding.hpp"
#include "results/model/regex.hpp"
#include "results/model/text.hpp"

namespace mndiag::attribution {
namespace {

constexpr std::size_t longest_citation = 500;
constexpr std::size_t longest_capture = 200;

std::optional<int> captured_number(std::string_view text) {
  const auto number = text.size() < 10 ? parse_integer(text) : std::nullopt;
  return number ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

// A GPU's Xid lines leave out the function, and Fabric Manager writes a longer domain.
std::string device_text(std::string_view text) {
  static const RE2 pci(R"([0-9a-fA-F]*?([0-9a-fA-F]{4}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2})(?:\.0)?)");
  std::string address;
  return RE2::FullMatch(for_re2(text), pci, &address) ? lower_case(address) : std::string(text);
}

void set_capture(Event& event, Capture capture, std::string_view text) {
  constexpr double longest_timeout_s = 7 * 86'400;
  const auto seconds = [&](double unit) {
    return std::clamp(parse_real(text).value_or(0) * unit, 0.0, longest_timeout_s);
  };
  switch (capture) {
    case Capture::host: event.host = text; break;
    case Capture::peer: event.peer = text; break;
    case Capture::address: event.address = text; break;
    case Capture::device: event.device = device_text(text); break;
    case Capture::detail: event.detail = trim(text); break;
    case Capture::rank: event.rank = captured_number(text); break;
    case Capture::local_rank: event.local_rank = captured_number(text); break;
    case Capture::ranks: event.ranks = captured_number(text); break;
    case Capture::tasks: event.tasks = text; break;
    case Capture::pid: event.pid = captured_number(text); break;
    case Capture::job: event.job = text; break;
    case Capture::time:
      event.stamp = event.stamp.utc_offset_s ? event.stamp : parse_stamp(text).value_or(event.stamp);
      break;
    case Capture::exit: event.exit = captured_number(text); break;
    case Capture::sigkill: event.by_sigkill = true; break;
    case Capture::timeout_ms: event.timeout_s = seconds(1e-3); break;
    case Capture::timeout_s: event.timeout_s = seconds(1); break;
    case Capture::value: event.least_value = event.greatest_value = parse_real(text); break;
  }
}

bool fits(const Pattern& pattern, std::string_view text) {
  return pattern.expression && RE2::PartialMatch(for_re2(text), *pattern.expression);
}

bool selects(const Rule& rule, const std::optional<DecodedXid>& xid) {
  return xid && (rule.xids.empty() || std::ranges::count(rule.xids, xid->code) > 0) &&
         (rule.readings.empty() || std::ranges::count(rule.readings, xid->reading) > 0);
}

std::vector<const Rule*> candidate_rules(const CompiledRules& rules,
                                         const std::vector<std::size_t>& keywords) {
  std::vector<const Rule*> candidates;
  for (const std::size_t keyword : keywords) {
    candidates.insert(candidates.end(), rules.by_keyword[keyword].begin(), rules.by_keyword[keyword].end());
  }
  std::ranges::sort(candidates);
  candidates.erase(std::unique(candidates.begin(), candidates.end()), candidates.end());
  return candidates;
}

Event event_from(const LinePrefix& prefix, const std::optional<DecodedXid>& xid) {
  Event event;
  event.stamp = prefix.stamp;
  event.task = prefix.task;
  if (!xid) return event;
  event.xid = xid->code;
  event.device = xid->device.substr(0, longest_capture);
  event.pid = xid->pid;
  event.detail = xid->detail;
  event.reading = xid->reading;
  event.injected = xid->injected;
  event.catalog_action = xid->catalog_action;
  return event;
}

// What the pattern did not capture is the speaker's. The kernel speaks of other processes than its own.
void add_speaker(Event& event, const LinePrefix& prefix) {
  if (event.host.empty() && !event.pid && event.xid == 0) event.pid = prefix.pid;
  if (event.host.empty()) event.host = prefix.host.substr(0, longest_capture);
  if (event.address.empty()) event.address = prefix.address.substr(0, longest_capture);
  if (!event.rank) event.rank = prefix.rank;

  if (event.device.empty() && prefix.gpu && event.rule->domain == "gpu")
    event.device = "GPU " + std::to_string(*prefix.gpu);
}

// Of a long line, the part that holds the keyword.
std::string_view citation(const CompiledRules& rules, std::string_view line) {
  const std::size_t keyword = line.size() > longest_citation ? rules.finder.find(line) : 0;
  return trim(line.substr(keyword > longest_citation - 100 ? keyword - 100 : 0, longest_citation));
}

std::optional<Event> first_match(const CompiledRules& rules, const std::vector<const Rule*>& candidates,
                                 std::string_view line, const LinePrefix& prefix,
                                 const std::optional<DecodedXid>& xid) {
  Event event = event_from(prefix, xid);
  for (const Rule* rule : candidates) {
    if ((rule->selects_xids() && !selects(*rule, xid)) || fits(rule->unless, line)) continue;
    if (!capture_into(event, rule->pattern, rule->at_start ? prefix.message : line, rule->at_start)) continue;
    event.rule = rule;
    if (!rule->hearsay) add_speaker(event, prefix);
    event.text = citation(rules, line);
    if (rule->means_xid != 0) event.xid = rule->means_xid;
    if (event.timeout_s == 0) event.timeout_s = rule->delay_s;
    return event;
  }
  return std::nullopt;
}

}  // namespace

bool capture_into(Event& event, const Pattern& pattern, std::string_view text, bool at_start) {
  if (!pattern.expression) return true;
  std::vector<re2::StringPiece> groups(pattern.captures.empty() ? 0 : pattern.captures.back().first + 1);
  if (!pattern.expression->Match(for_re2(text), 0, text.size(),
                                 at_start ? RE2::ANCHOR_START : RE2::UNANCHORED, groups.data(),
                                 static_cast<int>(groups.size()))) {
    return false;
  }
  for (const auto& [group, capture] : pattern.captures) {
    const std::string_view value(groups[group].data(), groups[group].size());
    if (!value.empty()) set_capture(event, capture, value.substr(0, longest_capture));
  }
  return true;
}

LineMatch match_line(const CompiledRules& rules, std::string_view line, const LinePrefix& prefix) {
  const auto candidates = candidate_rules(rules, rules.finder.find_all(line));
  const auto xid = !candidates.empty() && contains(line, xid_keyword) ? decode_xid(line) : std::nullopt;
  LineMatch match{first_match(rules, candidates, line, prefix, xid)};
  if (!match.event) match.event = match_without_keywords(rules, line, prefix);
  match.cut_short = match.event ? xid && xid->cut_short : !candidates.empty();
  if (match.event && xid && xid->caused_by != 0)
    match.implied = first_match(rules, candidates, line, prefix, cause_of_teardown(*xid));
  return match;
}

std::optional<Event> match_without_keywords(const CompiledRules& rules, std::string_view line,
                                            const LinePrefix& prefix) {
  return prefix.from_syslog ? std::nullopt
                            : first_match(rules, rules.without_keywords, line, prefix, std::nullopt);
}

const Rule* progress_rule(const CompiledRules& rules, std::string_view line) {
  const auto found = std::ranges::find_if(rules.progress, [&](const Rule* rule) {
    return fits(rule->pattern, line) && !fits(rule->unless, line);
  });
  return found == rules.progress.end() ? nullptr : *found;
}

}  // namespace mndiag::attribution
