#pragma once

#include <list>

#include "workloads/mnubergemm/calibration.hpp"
#include "workloads/mnubergemm/clock_offset.hpp"
#include "workloads/mnubergemm/pulse_train.hpp"

namespace mndiag::workload {

// mnubergemm's compute activity.
class GemmLoad {
 public:
  // Verifies the first products and calibrates the pulse.
  GemmLoad(Rank& rank, bool shares_device);

  // Collects what has finished, and keeps the device supplied.
  void pump();
  [[nodiscard]] bool has_followed_load() const { return load_->has_followed_load(); }
  // Only collects.
  void poll() { lane_.poll(); }
  void drain();
  // Products of one shape with no gaps, for a rate that can be compared between devices. The load must be
  // drained.
  void run_unpulsed(Seconds duration);

  // Returns how many results were verified.
  std::uint64_t report();

 private:
  Seconds time_pulse(VerifiedGemm& gemm, int products);
  std::unique_ptr<PulseTrain> make_train(VerifiedGemm& gemm, int products, Seconds period);
  void add_shorter_pulses(PulseWork calibrated, int max_side);
  void report_pulses();

  Rank& rank_;
  double frequency_;
  double duty_;
  Lane lane_;
  DeviceClockOffset clock_;
  VerifiedGemm full_gemm_;
  std::list<VerifiedGemm> pulse_gemms_;  // The calibrated one first. None for a continuous burn.
  std::unique_ptr<PulseTrain> unpulsed_;
  std::unique_ptr<PulseTrain> load_;
};

}  // namespace mndiag::workload
