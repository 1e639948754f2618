#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <vector>

namespace mndiag::agent {

// A log's lines within a bound on their size. Past it, the first and the last are kept. Lines that matter
// have room of their own, so that a flood of others cannot push them out.
class LogExcerpt {
 public:
  void add(double time, std::string line, bool matters);

  // In order of time.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::size_t dropped(bool matters) const { return (matters ? important_ : other_).dropped; }

 private:
  struct Line {
    double time;
    std::size_t number;
    std::string text;
  };
  struct Ends {
    std::vector<Line> first;
    std::deque<Line> last;
    std::size_t first_bytes = 0;
    std::size_t last_bytes = 0;
    std::size_t dropped = 0;
  };

  Ends important_;
  Ends other_;
  std::size_t count_ = 0;
};

}  // namespace mndiag::agent
