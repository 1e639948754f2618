#include "results/watch/backlog.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "results/logs/line_prefix.hpp"
#include "results/model/text.hpp"

namespace mndiag::watch {
namespace {

constexpr double seconds_in_a_day = 24 * 3600;

std::optional<double> time_of_day(const std::string& line) {
  const auto wall = parse_prefix(line).stamp.wall;
  return wall ? std::fmod(*wall, seconds_in_a_day) : find_time_of_day(line);
}

}  // namespace

std::vector<PastLine> dated_lines(const LogText& backlog, const StepReader& steps) {
  // Until the end, `age` counts up from the first line, both by the stamps and in steps.
  std::vector<PastLine> by_stamp;
  std::vector<PastLine> by_count;
  std::set<std::int64_t> numbers;
  std::optional<double> last_stamp;
  double elapsed = 0;
  double count = 0;
  double stamped = 0;
  for (const auto text : words(backlog.text, "\r\n")) {
    const ProgressLine line = steps.read(plain_line(text));
    const bool is_new_step =
        line.kind == LineKind::step && (!line.number || numbers.insert(*line.number).second);
    const auto stamp = line.kind == LineKind::other ? std::nullopt : time_of_day(plain_line(text));
    // Across midnight too; and a line that is a little out of order moves nothing.
    const double gap =
        stamp && last_stamp ? std::fmod(*stamp - *last_stamp + seconds_in_a_day, seconds_in_a_day) : 0;
    if (stamp && gap < seconds_in_a_day / 2) {
      elapsed += gap;
      last_stamp = stamp;
    }
    count += is_new_step ? 1 : 0;
    stamped += is_new_step && stamp ? 1 : 0;
    by_stamp.push_back({elapsed, text});
    by_count.push_back({count, text, true});
  }
  if (2 * stamped > count) {
    for (auto& line : by_stamp) line.age = elapsed - line.age;
    return by_stamp;
  }
  for (auto& line : by_count)
    line.age = (count - line.age) * backlog.written_over.value_or(0) / std::max(count - 1, 1.0);
  return by_count;
}

}  // namespace mndiag::watch
