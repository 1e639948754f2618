#pragma once

#include "workloads/rank/lane.hpp"

namespace mndiag::workload {

// How far the host's clock is ahead of the device's, kept where kernels can read it.
class DeviceClockOffset {
 public:
  explicit DeviceClockOffset(Rank& rank);

  [[nodiscard]] const std::uint64_t* on_device() const { return &shared().host_minus_device_ns; }
  [[nodiscard]] bool known() const { return known_; }

  // Measures again if it is time to. Call it often: the clocks drift apart by some microseconds a second.
  void follow();
  void drain() { lane_.drain(); }

 private:
  struct Shared {
    std::uint64_t host_minus_device_ns;
    std::uint64_t stamp_ns;
  };

  [[nodiscard]] Shared& shared() const { return *shared_.as<Shared>(); }
  void measure();

  Lane lane_;
  Buffer shared_;
  bool same_clock_;
  bool known_;
  Clock::time_point next_measurement_;
};

}  // namespace mndiag::workload
