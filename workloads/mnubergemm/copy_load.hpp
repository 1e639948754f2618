#pragma once

#include "results/model/samples.hpp"
#include "workloads/checks/pattern_check.hpp"
#include "workloads/checks/stopwatch.hpp"

namespace mndiag::workload {

// mnubergemm's copy-engine activity. Data goes to the next device of the host and comes back, so that one
// rank can check it without waiting for another. A device with no peer copies within its own memory.
class CopyLoad {
 public:
  // All ranks must construct it, and close it, together.
  CopyLoad(Rank& rank, std::size_t bytes, unsigned max_blocks);

  void pump();
  void poll() { lane_.poll(); }
  void drain() { lane_.drain(); }
  void close();

  // Whether data came back wrong from the peer, for which either device or the link may be to blame.
  [[nodiscard]] bool saw_mismatch() const { return saw_mismatch_; }
  // Repeats the copy a few times, so that a lasting fault shows on every pair that it affects, and reports.
  void trace();

  // Returns how many results were verified.
  std::uint64_t report();

 private:
  void submit();
  void collect(std::size_t slot);
  void find_landing();

  Rank& rank_;
  unsigned max_blocks_;
  Lane lane_;
  Buffer source_;
  Buffer returned_;
  Buffer offered_;  // For the previous device of the host.
  Buffer landing_;
  int peer_ = -1;
  BatchTally source_tally_;
  BatchTally returned_tally_;
  Stopwatch stopwatch_;
  Samples seconds_;
  std::uint32_t submitted_ = 0;
  std::uint64_t verified_ = 0;
  bool saw_mismatch_ = false;
};

}  // namespace mndiag::workload
