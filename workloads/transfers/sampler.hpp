#pragma once

#include "workloads/checks/gate.hpp"
#include "workloads/transfers/exercise.hpp"

namespace mndiag::workload {

// Warms an exercise up and takes its samples. Copies wait behind a gate until every rank has enqueued its
// own.
class Sampler {
 public:
  explicit Sampler(Workbench& bench);

  void measure(Exercise& exercise, const Orders& orders);

 private:
  // Ranks that share a communicator or a multicast object must repeat alike. The round's others keep their
  // own counts, since short samples are noisy, and noise among the healthy pairs would hide the slow one.
  int fewest_in(const std::vector<int>& group, int iterations);
  // Empty if some rank's gate gave up, which spoils the sample for all.
  std::optional<Exercise::Times> take_sample(Exercise& exercise, int iterations, bool keep_busy);
  void start_together(Exercise& exercise, int iterations);
  void enqueue_messages(Exercise& exercise, int iterations);
  void keep_busy_until_all_finish(Exercise& exercise);

  Workbench& bench_;
  Gate gate_;
  std::unique_ptr<StreamEvent> copy_start_;
  std::unique_ptr<StreamEvent> copy_stop_;
  std::unique_ptr<StreamEvent> messages_start_;
  std::unique_ptr<StreamEvent> messages_stop_;
};

}  // namespace mndiag::workload
