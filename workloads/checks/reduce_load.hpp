#pragma once

#include "results/model/samples.hpp"
#include "workloads/checks/pattern_check.hpp"
#include "workloads/checks/stopwatch.hpp"

namespace mndiag::workload {

// Verified all-reduces over a group of ranks, whose members must all order the same number.
class ReduceLoad {
 public:
  // `communicator` joins `members`. On a GPU it runs one reduction, since that is when NCCL connects
  // its peers, slowly. MPI does not need that, so there a dead network shows as a stall instead of a late
  // start.
  ReduceLoad(Rank& rank, const std::vector<int>& members, std::unique_ptr<Communicator> communicator,
             std::size_t bytes, unsigned max_blocks);

  void order(std::int64_t reductions) { ordered_ += reductions; }
  // Collects what has finished and enqueues more. Returns whether all that was ordered is done.
  bool pump();
  void close() { communicator_->close(); }

  // Whether a sum was wrong, for which any member may be to blame.
  [[nodiscard]] bool saw_mismatch() const { return saw_mismatch_; }
  [[nodiscard]] std::uint64_t verified() const { return verified_; }
  [[nodiscard]] std::size_t bytes() const { return input_.bytes; }
  // The median, as nccl-tests counts bus bandwidth. A group of one reports the rate of its copy.
  [[nodiscard]] double bus_gb_per_s() const;

 private:
  void submit();
  void collect(std::size_t slot);

  Rank& rank_;
  std::uint32_t size_;
  std::uint32_t position_;
  unsigned max_blocks_;
  Lane lane_;
  Buffer input_;
  Buffer output_;
  BatchTally input_tally_;
  BatchTally output_tally_;
  Stopwatch stopwatch_;
  std::unique_ptr<Communicator> communicator_;
  Samples seconds_;
  std::int64_t ordered_ = 0;
  std::int64_t submitted_ = 0;
  std::uint64_t verified_ = 0;
  bool saw_mismatch_ = false;
};

// Finds out who spoils a reduction over all ranks, by reducing with each neighbour alone and reporting which
// pairs go wrong. All ranks must call it together.
void trace_reduction(Rank& rank, std::size_t bytes, unsigned max_blocks);

}  // namespace mndiag::workload
