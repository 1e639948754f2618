#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>

#include "results/model/records.hpp"

namespace mndiag::workload {

// A program that takes this process's place in the MPI job. It stays in this process's group, where mpirun's
// signals reach it, and dies with this process.
class ChildProgram {
 public:
  // If it cannot be executed, it says why and exits with 127.
  explicit ChildProgram(std::vector<std::string> command);
  ChildProgram(const ChildProgram&) = delete;
  ChildProgram& operator=(const ChildProgram&) = delete;
  ~ChildProgram();

  // The next piece of its standard output and error. Empty if none comes in time.
  std::string read(std::chrono::milliseconds patience);
  // Empty while it runs.
  std::optional<record::ProgramEnded> ending();
  // By a signal, as of the last call to ending().
  [[nodiscard]] bool is_stopped() const { return stopped_; }

 private:
  pid_t pid_;
  int output_;
  bool stopped_ = false;
  std::optional<record::ProgramEnded> ending_;
};

}  // namespace mndiag::workload
