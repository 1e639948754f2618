#pragma once

#include "workloads/rank/lane.hpp"

namespace mndiag::workload {

// Times part of each batch of a lane, on the device.
class Stopwatch {
 public:
  explicit Stopwatch(Device& device) {
    for (auto& event : starts_) event = device.make_event();
    for (auto& event : stops_) event = device.make_event();
  }

  template <class Enqueue>
  void time(Stream& stream, std::size_t slot, const Enqueue& enqueue) {
    stream.record(*starts_.at(slot));
    enqueue();
    stream.record(*stops_.at(slot));
  }

  // Once the batch has finished. Never zero, so that it can divide.
  double seconds(std::size_t slot) {
    return std::max(stops_.at(slot)->since(*starts_.at(slot)).count(), 1e-9);
  }

 private:
  std::array<std::unique_ptr<StreamEvent>, Lane::slots> starts_;
  std::array<std::unique_ptr<StreamEvent>, Lane::slots> stops_;
};

}  // namespace mndiag::workload
