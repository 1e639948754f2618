// How isolate, sweep, triage and repair start their runs.
#pragma once

#include <future>
#include <list>

#include "orchestrator/run/request.hpp"

namespace mndiag::run {

// The request for some hosts of a larger piece of work, whose id goes in the label `part_of`.
RunRequest subset_request(RunRequest whole, std::vector<HostChoice> hosts, const std::string& part_of,
                          const std::string& id);

// Runs of disjoint hosts, several at once. Each has an mpirun on the head. It waits for them when it is
// destroyed.
class RunPool {
 public:
  struct Ended {
    std::size_t number;  // In the order of starting, from zero.
    Report report;
  };

  explicit RunPool(std::size_t most_at_once) : most_at_once_(most_at_once) {}

  [[nodiscard]] bool has_room() const { return running_.size() < most_at_once_; }
  [[nodiscard]] bool empty() const { return running_.empty(); }
  void start(RunRequest request);
  // Waits until one has ended, and calls `tick` meanwhile. One must be running.
  Ended next(const std::function<void()>& tick = [] {});

 private:
  std::size_t most_at_once_;
  std::size_t started_ = 0;
  std::list<std::pair<std::size_t, std::future<Report>>> running_;
};

}  // namespace mndiag::run
