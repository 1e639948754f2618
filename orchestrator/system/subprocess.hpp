#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/system/descriptor.hpp"

namespace mndiag::os {

using Environment = std::map<std::string, std::string>;

Environment own_environment();
// Empty if it is not set.
std::string environment_variable(const char* name);

// As a shell would find it. Empty if there is none.
std::string find_program(const std::string& name);

struct ExitStatus {
  int code = 0;
  int signal = 0;

  static ExitStatus from_wait(int status);
  [[nodiscard]] bool success() const { return code == 0 && signal == 0; }
  // "exited with status 1" or "was killed by signal 9".
  [[nodiscard]] std::string describe() const;
};

struct Command {
  std::vector<std::string> arguments;
  Environment environment = own_environment();
  // The child's descriptors 0, 1 and 2; -1 for /dev/null.
  int input = -1;
  int output = -1;
  int errors = -1;
  bool dies_with_parent = true;  // Strictly, with the thread that started it.
};

// Starts it in a session of its own, out of reach of the terminal's signals. The caller must reap it.
// Throws std::system_error if it cannot be executed.
pid_t spawn(const Command& command);

// A child that is killed, with its process group, when this is destroyed.
class Subprocess {
 public:
  explicit Subprocess(const Command& command) : pid_(spawn(command)) {}
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  [[nodiscard]] pid_t pid() const { return pid_; }
  // Empty if it is still running after `patience`.
  std::optional<ExitStatus> status(Seconds patience = Seconds(0));

 private:
  pid_t pid_;
  std::optional<ExitStatus> status_;
};

struct Captured {
  std::optional<ExitStatus> status;  // Empty if it ran out of time.
  std::string output;                // Both streams, up to about `max_output` bytes.
};
// Blocks. Throws like spawn().
Captured run_and_capture(Command command, Seconds timeout, std::size_t max_output = std::size_t{1} << 20U);

}  // namespace mndiag::os
