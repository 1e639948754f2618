#pragma once

#include <map>
#include <tuple>

#include "results/model/mnub_log.hpp"

namespace mndiag::workload {

// Picks from the program's output the few messages that bear on a verdict. Its memory is bounded.
class LogSieve {
 public:
  // Takes output in pieces of any size.
  std::vector<std::string> sift(std::string_view output);

  [[nodiscard]] bool saw_message() const { return saw_message_; }
  [[nodiscard]] bool saw_error() const { return saw_error_; }
  // The program has finished tuning, and time_to_run has begun.
  [[nodiscard]] bool saw_start() const { return saw_start_; }

 private:
  bool matters(const MnubMessage& message);

  std::string unfinished_;
  // By whether they are errors, and by the rank, host and position that they name.
  std::map<std::tuple<bool, int, std::string, int>, int> counts_;
  std::size_t rates_ = 0;
  bool saw_message_ = false;
  bool saw_error_ = false;
  bool saw_start_ = false;
};

}  // namespace mndiag::workload
