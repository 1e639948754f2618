#pragma once

#include <optional>
#include <string_view>

#include "results/attribution/matching/event.hpp"
#include "results/logs/line_prefix.hpp"

namespace mndiag::attribution {

struct LineMatch {
  std::optional<Event> event;    // Without its source and line.
  std::optional<Event> implied;  // The earlier Xid that the driver gives as this one's cause.
  bool cut_short = false;        // Joined to the next line, it may match or say more.
};

LineMatch match_line(const CompiledRules& rules, std::string_view line, const LinePrefix& prefix);
// For a line that is known to hold no keyword.
std::optional<Event> match_without_keywords(const CompiledRules& rules, std::string_view line,
                                            const LinePrefix& prefix);
// Null unless the line shows the job at work.
const Rule* progress_rule(const CompiledRules& rules, std::string_view line);
// If the pattern fits the text, puts what it captures into the event.
bool capture_into(Event& event, const Pattern& pattern, std::string_view text, bool at_start = false);

}  // namespace mndiag::attribution
