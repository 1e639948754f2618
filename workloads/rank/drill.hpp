#pragma once

#include <map>

#include "workloads/device/device.hpp"

namespace mndiag::workload {

// Stages a fault on this rank. It must exist before the device's first stream, and does nothing until
// begin().
class DrillTap final : public Tap {
 public:
  DrillTap(Device& device, DrillKind kind);

  void begin();

  void before(Stream& stream) override;
  void after(Stream& stream, Region output) override;

 private:
  std::uint64_t* start_time_of(const Stream& stream);

  DrillKind kind_;
  Buffer armed_;
  Buffer start_times_;
  std::map<const Stream*, std::size_t> stream_numbers_;
  std::size_t outputs_ = 0;
};

}  // namespace mndiag::workload
