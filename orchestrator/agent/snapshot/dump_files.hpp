// The files and pipes of PyTorch's Flight Recorder on this host. A job chooses their names, and the agent may
// be root, so only what the job's user owns is opened.
#pragma once

#include <sys/types.h>

#include "results/model/hang_question.hpp"

namespace mndiag::agent {

struct DumpOwner {
  uid_t uid = 0;
  // A file that was written at another time is another job's, or of an earlier stall.
  double since = 0;
  double until = 0;
};

// Where a rank's dump goes, as seen from outside any container: PyTorch appends the rank to each.
std::vector<std::string> dump_prefixes_of(pid_t pid);
// PyTorch's defaults.
std::vector<std::string> usual_dump_prefixes(uid_t uid);

// Returns whether the rank listens on a pipe, and so will write a dump.
bool request_dump(pid_t pid, int rank, uid_t uid);

bool has_dump(const std::string& prefix, int rank, const DumpOwner& owner);
DumpFiles list_dumps(const std::string& prefix, const DumpOwner& owner);
SentDump read_dump(const std::string& prefix, int rank, const DumpOwner& owner);

}  // namespace mndiag::agent
