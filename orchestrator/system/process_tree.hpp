#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace mndiag::os {

struct ProcessInfo {
  pid_t pid = 0;
  pid_t parent = 0;
  char state = '?';  // As in ps: T is stopped, D is in the kernel, Z is dead.
  std::string name;
  unsigned long long start_ticks = 0;  // With the pid, it identifies a process for good.
  int threads = 0;

  // The first thread shows as dead while others are still on their way out.
  [[nodiscard]] bool is_gone() const { return state == 'Z' && threads <= 1; }
};

std::optional<ProcessInfo> inspect_process(pid_t pid);
std::optional<uid_t> owner_of_process(pid_t pid);
// As the process was started with it. Empty if it is not set.
std::string variable_of_process(pid_t pid, const std::string& name);

// Orphans are found only if the caller is a subreaper.
std::vector<ProcessInfo> living_descendants();

// Sends SIGKILL to every descendant, and returns those that were still alive.
std::vector<ProcessInfo> kill_descendants();

}  // namespace mndiag::os
