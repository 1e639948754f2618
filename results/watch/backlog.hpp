// Nobody saw when the lines came that a log held before the watch began, but the job's rhythm is in them.
#pragma once

#include <vector>

#include "results/watch/log_text.hpp"
#include "results/watch/step_lines.hpp"

namespace mndiag::watch {

struct PastLine {
  double age;  // How long before the log's end it was written.
  std::string_view text;
  bool is_guess = false;
};

// Goes by the time stamps of the step lines. Without those the steps are spread evenly over the time in
// which the log was written, which errs on the side of patience.
std::vector<PastLine> dated_lines(const LogText& backlog, const StepReader& steps);

}  // namespace mndiag::watch
