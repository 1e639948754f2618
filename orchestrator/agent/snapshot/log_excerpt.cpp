#include "orchestrator/agent/snapshot/log_excerpt.hpp"

#include <algorithm>
#include <tuple>

namespace mndiag::agent {
namespace {

// Four ends for each of five logs leave room for the rest within the limit on an answer.
constexpr std::size_t bytes_per_end = std::size_t{128} << 10U;

// An answer is JSON within JSON.
std::size_t size_in_answer(const std::string& line) {
  return line.size() + 3 + (3 * std::ranges::count_if(line, [](char c) { return c == '"' || c == '\\'; }));
}

}  // namespace

void LogExcerpt::add(double time, std::string line, bool matters) {
  Ends& ends = matters ? important_ : other_;
  const bool is_early = ends.first_bytes < bytes_per_end;
  (is_early ? ends.first_bytes : ends.last_bytes) += size_in_answer(line);
  (is_early ? ends.first.emplace_back() : ends.last.emplace_back()) = Line{time, count_++, std::move(line)};
  for (; ends.last_bytes > bytes_per_end; ++ends.dropped) {
    ends.last_bytes -= size_in_answer(ends.last.front().text);
    ends.last.pop_front();
  }
}

std::string LogExcerpt::text() const {
  std::vector<const Line*> lines;
  for (const Ends* ends : {&important_, &other_}) {
    for (const auto& line : ends->first) lines.push_back(&line);
    for (const auto& line : ends->last) lines.push_back(&line);
  }
  std::ranges::sort(lines, {}, [](const Line* line) { return std::tie(line->time, line->number); });
  std::string text;
  for (const Line* line : lines) text += line->text + "\n";
  return text;
}

}  // namespace mndiag::agent
