#include "results/attribution/matching/tracebacks.hpp"

#include <utility>

#include "results/model/regex.hpp"
#include "results/model/text.hpp"

namespace mndiag::attribution {

void Tracebacks::note_line(std::string_view line, const LinePrefix& prefix, std::uint64_t number) {
  const std::string_view message = prefix.message;
  static const RE2 of_a_task(R"(ray::\S+ \(pid=(\d{1,9}), ip=([\w.:]+))", RE2::Latin1);
  if (RayTask task;
      contains(message, "ray::") && RE2::PartialMatch(for_re2(message), of_a_task, &task.pid, &task.host)) {
    task.driver = prefix.host;
    ray_task_ = std::move(task);
    head_ = number;
    margin_ = 0;
  }
  static const RE2 only_logged(R"(WARN|INFO|DEBUG|\bW\d{3,4} )", RE2::Latin1);
  static const RE2 of_a_rank(R"(last\): \(RANK (\d{1,9})\))", RE2::Latin1);
  if (message.starts_with("Exception ignored ") || message.starts_with("--- Logging error ---"))
    ignored_head_ = number + 1;
  if (message.starts_with("The above exception was") || message.starts_with("During handling of the above"))
    chained_ = true;
  const std::size_t column = line.find("Traceback (most recent call last)");
  if (column == std::string_view::npos) return;
  head_ = number;
  ray_task_.reset();
  // A program that quotes a traceback in such a remark has caught the exception.
  static const RE2 caught(R"((?i)\b(?:import\w*|ignor\w+|retry\w*|fall\w* back|skipp\w+)\b.*: *$)",
                          RE2::Latin1);
  if (RE2::PartialMatch(for_re2(line.substr(0, column)), caught)) ignored_head_ = number;
  int rank = 0;
  relayed_rank_ = RE2::PartialMatch(for_re2(line), of_a_rank, &rank) ? std::optional(rank) : std::nullopt;
  quoted_ = line.substr(0, column).ends_with("traceback : ");
  margin_ = quoted_ || RE2::PartialMatch(for_re2(line.substr(0, column)), only_logged) ? 0 : column;
}

void Tracebacks::note_summary(const Event& event) {
  summary_host_ = event.host;
  summary_rank_ = event.rank;
}

bool Tracebacks::is_open(std::uint64_t number) const {
  constexpr std::uint64_t longest_traceback = 300;
  return head_ != 0 && number - head_ < longest_traceback;
}

std::string_view Tracebacks::without_margin(std::string_view line, std::uint64_t number) const {
  const bool has_margin =
      is_open(number) && margin_ > 0 && margin_ < line.size() && contains(" :]", line.substr(margin_ - 1, 1));
  return has_margin ? line.substr(margin_) : "";
}

bool Tracebacks::end_with(Event& event) {
  event.chained = std::exchange(chained_, false);
  if (!is_open(event.line)) return true;
  if (ray_task_ && ray_task_->driver == event.host) {
    event.host = ray_task_->host;
    event.pid = ray_task_->pid;
    event.task = event.rank = std::nullopt;
    if (event.line == head_) return true;
  } else if (relayed_rank_ && relayed_rank_ != event.rank) {
    event.relayed = true;
    event.rank = relayed_rank_;
    event.task = event.pid = std::nullopt;
    event.host.clear();
  }
  if (quoted_ && event.host.empty() && !event.rank) {
    event.host = summary_host_;
    event.rank = summary_rank_;
  }
  const bool ignored = head_ == ignored_head_;
  head_ = 0;
  return !ignored;
}

}  // namespace mndiag::attribution
