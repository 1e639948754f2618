#pragma once

#include <map>

#include "results/model/traffic.hpp"
#include "workloads/checks/pattern_check.hpp"
#include "workloads/checks/stopwatch.hpp"
#include "workloads/transfers/buffer_pool.hpp"

namespace mndiag::workload {

// What every round uses, made once.
class Workbench {
 public:
  explicit Workbench(Rank& rank_of_bench);

  // On the `setup` lane, and waited for.
  void fill_now(Region region, kernels::Pattern pattern);
  std::uint64_t count_wrong_words(Region region, kernels::Pattern pattern);
  // Throws WrongData: nothing but this device has touched a source.
  void require_intact(Region source, kernels::Pattern pattern);

  // One block for each SM.
  [[nodiscard]] Grid copy_grid(Region region) const {
    return grid_for(region, rank.device().properties().multiprocessors);
  }

  // Several blocks for each SM, since each waits for its own loads.
  [[nodiscard]] Grid bulk_copy_grid() const { return {4 * rank.device().properties().multiprocessors, 1}; }

  struct KeptPair {
    std::unique_ptr<Communicator> communicator;
    Path path = Path::unknown;
    std::vector<std::string> adapters;
  };

  Rank& rank;
  Lane setup;
  Lane copies;
  Lane messages;
  BufferPool pool;
  std::map<std::vector<int>, KeptPair> kept_pairs;  // By their ranks.

 private:
  unsigned blocks_;
  BatchTally tally_;
};

// One rank's part in a round. The Sampler calls it, on all of the round's ranks in step.
class Exercise {
 public:
  virtual ~Exercise() = default;

  // Fills the sources with data that is new for this sample, and poisons the destinations.
  virtual void prepare(std::uint32_t sample) = 0;

  [[nodiscard]] virtual bool has_copy() const = 0;
  virtual void enqueue_copy(Stream& stream) = 0;
  [[nodiscard]] virtual bool has_messages() const { return false; }
  // A lead-in is tiny. It makes the connections, and brings both ends to the start together.
  virtual void enqueue_messages(Stream& /*stream*/, bool /*lead_in*/) {}
  virtual void check_communication() {}

  // The seconds that one iteration took.
  struct Times {
    double copy = 0;
    double messages = 0;
  };
  // Once all ranks have finished: checks the data, and keeps the rates.
  virtual void conclude(std::uint32_t sample, int iterations, Times times) = 0;

  // Lets go of the other ranks' resources.
  virtual std::vector<Leg> finish() = 0;
};

// Both meet with the round's other ranks to exchange handles.
std::unique_ptr<Exercise> make_pair_exercise(Workbench& bench, const Orders& orders);
std::unique_ptr<Exercise> make_multicast_exercise(Workbench& bench, const Orders& orders);

// A seed for each sample of a transfer.
constexpr std::uint32_t sample_seed(const Transfer& transfer, std::uint32_t sample) {
  return kernels::scramble(transfer.seed) + sample;
}

}  // namespace mndiag::workload
