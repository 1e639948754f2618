#pragma once

#include <optional>
#include <string>

namespace mndiag::watch {

// Whole lines of one log, each ended by "\n" or "\r".
struct LogText {
  std::string log;
  std::string text;
  // For what was there before the watch began: the seconds over which it was written, or zero if unknown.
  std::optional<double> written_over;
  // Instead of whole lines, a last one that has stopped growing without its end. It comes again when whole.
  bool is_torn = false;
  // It may be of any age, though it is no backlog: what a pipe gives at first, or a file that was moved here.
  bool may_be_old = false;
};

}  // namespace mndiag::watch
