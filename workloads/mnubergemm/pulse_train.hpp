#pragma once

#include "results/model/samples.hpp"
#include "workloads/checks/verified_gemm.hpp"

namespace mndiag::workload {

struct PulseShape {
  int products = 1;   // In one pulse.
  Seconds period{0};  // Zero for pulses without gaps.
  int per_batch = 1;
};

// Pulses of verified products, replayed from a graph: gate, product, compare, gate, and so on.
class PulseTrain {
 public:
  // `gemm` belongs to `lane`. Both must outlive the train, and the lane carries one train at a time.
  PulseTrain(Device& device, Lane& lane, VerifiedGemm& gemm, PulseShape shape,
             const std::uint64_t* clock_offset);

  // Polling the lane throws WrongData if the batch was wrong.
  void submit_batch();

  [[nodiscard]] std::uint64_t products() const { return log_.pulses * shape_.products; }
  // These need a finished batch.
  [[nodiscard]] Seconds typical_pulse() const { return Seconds(lengths_.median()); }
  [[nodiscard]] double typical_gflops() const;  // Within a pulse.
  [[nodiscard]] double mean_gflops() const;     // Gaps included.
  [[nodiscard]] double frequency() const { return static_cast<double>(log_.pulses) / span().count(); }
  [[nodiscard]] double duty() const { return static_cast<double>(log_.busy_ns) * 1e-9 / span().count(); }

 private:
  void collect(std::size_t slot);
  [[nodiscard]] Seconds span() const;

  Lane& lane_;
  VerifiedGemm& gemm_;
  PulseShape shape_;
  BatchTally tally_;
  Mirror<kernels::PulseLog> device_log_;
  std::unique_ptr<Graph> graph_;
  bool begun_ = false;
  kernels::PulseLog log_{};
  Samples lengths_;
};

}  // namespace mndiag::workload
