// What is done for this process when it is killed, and can do nothing itself.
#pragma once

#include <filesystem>

#include "orchestrator/system/subprocess.hpp"

namespace mndiag::os {

// Removes a folder, unless this is destroyed first.
class Janitor {
 public:
  explicit Janitor(const std::filesystem::path& folder);

 private:
  std::pair<Descriptor, Descriptor> leash_ = socket_pair();
  Subprocess shell_;
};

// Like spawn(), but the kernel kills the child's whole process group once `lifeline` is closed. It takes the
// child's standard input.
pid_t spawn_on_lifeline(Command command, Descriptor& lifeline);

}  // namespace mndiag::os
