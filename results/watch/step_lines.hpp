// What one line of a job's output says about its progress.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace mndiag::watch {

enum class LineKind { other, step, checkpoint, evaluation, preparation, finish };

struct ProgressLine {
  LineKind kind = LineKind::other;
  // Tells apart the things that a job counts, such as a bar's batches and a logger's iterations.
  std::string counter;
  std::optional<std::int64_t> number;  // Empty for a step line that has none.
  std::optional<std::int64_t> total;
  bool ends_the_job = false;  // Whether reaching the total does, and not just an epoch or some other task.
  std::optional<double> seconds;  // How long the step took, by the line's own account.
};

// Without colours, and cut to the length that is looked at.
std::string plain_line(std::string_view line);

class StepReader {
 public:
  StepReader() = default;
  // A `pattern` replaces the usual step lines. Throws a usage failure if it is not a regular expression.
  explicit StepReader(const std::string& pattern);

  [[nodiscard]] ProgressLine read(std::string_view line) const;

 private:
  std::shared_ptr<const re2::RE2> pattern_;
};

}  // namespace mndiag::watch
