// The runs that this machine is the head of, right now.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "orchestrator/system/descriptor.hpp"

namespace mndiag::run {

// For as long as the descriptor is open, `mndiag status` lists the id, and `mndiag stop ID` interrupts this
// process. Nothing need read from it.
os::Descriptor announce_run(const std::string& id);

struct RunningRun {
  std::string id;
  uid_t uid = 0;
};
// Oldest first.
std::vector<RunningRun> running_runs();

// Its other end is the run's process, and closes when the run has ended. Empty if that is so already.
os::Descriptor connect_to_run(const RunningRun& run);

}  // namespace mndiag::run
