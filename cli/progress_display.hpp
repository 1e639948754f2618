#pragma once

#include "orchestrator/run/request.hpp"

namespace mndiag::cli {

// On standard error: a bar if that is a terminal, a line for each step if `verbose`, and otherwise nothing.
class ProgressDisplay {
 public:
  ProgressDisplay(bool verbose, bool quiet);
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

  void show(const run::Progress& progress);

 private:
  bool bar_;
  bool lines_;
  std::string shown_;
};

}  // namespace mndiag::cli
