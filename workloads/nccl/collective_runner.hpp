#pragma once

#include "results/model/samples.hpp"
#include "workloads/checks/gate.hpp"
#include "workloads/checks/pattern_check.hpp"

namespace mndiag::workload {

MNDIAG_ENUM(Operation, all_reduce, all_gather, reduce_scatter, broadcast, alltoall, sendrecv)

// Times and verifies operations over all ranks, which must all make the same calls.
class CollectiveRunner {
 public:
  CollectiveRunner(Rank& rank, Communicator& communicator, std::size_t max_bytes);

  // What a size comes to once it divides among the ranks as the operation needs. Zero if it is too small.
  [[nodiscard]] std::size_t usable_bytes(Operation operation, std::size_t bytes) const;
  // Turns algorithm bandwidth into bus bandwidth, as in nccl-tests.
  [[nodiscard]] double bus_factor(Operation operation) const;

  // Once, untimed. NCCL may connect and allocate, so each operation and size needs this first.
  void warm_up(Operation operation, std::size_t bytes);
  // Returns each iteration's seconds.
  Samples run(Operation operation, std::size_t bytes, int iterations);

  // Whether a result was wrong, for which any rank may be to blame.
  [[nodiscard]] bool saw_mismatch() const { return saw_mismatch_; }
  [[nodiscard]] std::uint64_t verified() const { return verified_; }

 private:
  struct Piece {
    Region region;
    kernels::Pattern pattern;
  };
  // What this rank gives, and what it must get.
  struct Data {
    Piece input;
    Region output;
    std::vector<Piece> expected;
  };

  [[nodiscard]] Data data_for(Operation operation, std::size_t bytes, std::uint32_t seed) const;
  void enqueue_operation(Operation operation, const Data& data, std::uint32_t seed);
  // Returns the seconds of each.
  std::vector<double> run_batch(Operation operation, std::size_t bytes, std::size_t iterations, bool gated);

  Rank& rank_;
  Communicator& communicator_;
  std::uint32_t own_;
  std::uint32_t size_;
  unsigned blocks_;
  Lane lane_;
  Gate gate_;
  Buffer input_;
  Buffer output_;
  BatchTally input_tally_;
  BatchTally output_tally_;
  std::vector<std::unique_ptr<StreamEvent>> events_;
  std::uint32_t seed_ = 0;
  double seconds_per_byte_ = 0;  // Of the latest batch.
  std::size_t latest_bytes_ = 0;
  std::uint64_t verified_ = 0;
  bool saw_mismatch_ = false;
};

}  // namespace mndiag::workload
