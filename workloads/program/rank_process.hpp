#pragma once

#include "workloads/checks/local_probe.hpp"
#include "workloads/program/program.hpp"
#include "workloads/rank/drill.hpp"

namespace mndiag::workload {

// One rank from opening its device to its last record. Whatever goes wrong becomes a record.
class RankProcess {
 public:
  RankProcess(const BackEnd& back_end, Link& link) : back_end_(back_end), rank_(link) {}

  // `start_mpi` is called once the device is open. Returns whether the work was completed. If not, the device
  // may be stuck, and this object must not be destroyed.
  bool work(const std::function<void()>& start_mpi);

  void probe_in_fresh_process();

 private:
  void open_device();
  void probe_after_halt();

  const BackEnd& back_end_;
  Rank rank_;
  std::unique_ptr<Device> device_;
  std::optional<DrillTap> drill_;
  std::optional<LocalProbe> probe_;
  bool context_lost_ = false;
};

}  // namespace mndiag::workload
