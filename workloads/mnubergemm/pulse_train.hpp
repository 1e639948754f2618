#pragma once

#include <optional>
#include <vector>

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

  // Pulses stretch when other work shares the device. From now on each batch uses whichever of the train's
  // sizes comes nearest to `length`. `idle_length` is that of the first size on an idle device.
  void hold_length(Seconds length, Seconds idle_length);
  void add_size(VerifiedGemm& gemm, int products, Seconds idle_length);

  // Polling the lane throws WrongData if the batch was wrong.
  void submit_batch();

  [[nodiscard]] std::uint64_t products() const { return products_; }
  // Whether a batch has finished whose size was chosen from an earlier one, if there is a choice.
  [[nodiscard]] bool has_followed_load() const {
    return sizes_.size() == 1 || log_.pulses > unsteered_.pulses;
  }
  // These need a finished batch.
  [[nodiscard]] Seconds typical_pulse() const { return Seconds(lengths_.median()); }
  [[nodiscard]] double typical_gflops() const;  // Within a pulse of the first size.
  [[nodiscard]] double mean_gflops() const;     // Gaps included.
  [[nodiscard]] double frequency() const { return static_cast<double>(log_.pulses) / span().count(); }
  // Once the size of the pulses has had time to follow the load.
  [[nodiscard]] double duty() const;

 private:
  struct Size {
    int products;
    double flops;
    Seconds idle_length;
    std::unique_ptr<Graph> batch;
  };

  void collect(std::size_t slot, const Size& size);
  void choose_size(double stretch);
  [[nodiscard]] Seconds span() const;

  Lane& lane_;
  PulseShape shape_;
  const std::uint64_t* clock_offset_;
  BatchTally tally_;
  Mirror<kernels::PulseLog> device_log_;
  std::vector<Size> sizes_;
  std::size_t next_size_ = 0;
  Seconds held_length_{0};
  bool begun_ = false;
  std::uint64_t products_ = 0;
  double flops_ = 0;
  kernels::PulseLog log_{};
  kernels::PulseLog unsteered_{};  // After the batches that were enqueued before any had finished.
  Samples lengths_;
};

}  // namespace mndiag::workload
