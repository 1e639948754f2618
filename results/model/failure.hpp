// "Could not test", as opposed to "failed the test".
#pragma once

#include <exception>
#include <string>
#include <vector>

#include "results/model/faults.hpp"

namespace mndiag {

// In the order in which a run meets them.
MNDIAG_ENUM(Stage, usage, connection, authorization, inventory, reservation, executable, launch, timeout,
            cleanup, rendering, signal)

struct Problem {
  Stage stage = Stage::usage;
  std::string host;  // Empty when it concerns no single host.
  std::string message;
  std::string next_step;
  std::optional<FaultCode> code;  // If a row of the fault table says more than the stage does.
  MNDIAG_FIELDS(stage, host, message, next_step, code)
};

struct Failure {
  Stage stage = Stage::usage;
  std::vector<std::string> hosts;
  std::string message;
  std::string next_step;
  std::vector<Problem> problems;
  int signal = 0;
  MNDIAG_FIELDS(stage, hosts, message, next_step, problems, signal)
};

// Names every problem at once, with the hosts that share one folded together. The earliest stage is the
// failure's.
Failure failure_from(std::vector<Problem> problems);
Failure interruption_by(int signal);
int exit_status(const Failure& failure);

// The command cannot go on.
class CannotProceed : public std::exception {
 public:
  explicit CannotProceed(Failure failure) : failure_(std::move(failure)) {}
  explicit CannotProceed(std::vector<Problem> problems) : failure_(failure_from(std::move(problems))) {}
  CannotProceed(Stage stage, std::string message, std::string next_step)
      : CannotProceed(std::vector<Problem>{{stage, "", std::move(message), std::move(next_step)}}) {}

  [[nodiscard]] const Failure& failure() const { return failure_; }
  [[nodiscard]] const char* what() const noexcept override { return failure_.message.c_str(); }

 private:
  Failure failure_;
};

[[noreturn]] void throw_usage(std::string message, std::string next_step = "See 'mndiag --help'.");

}  // namespace mndiag
