#include "workloads/mnubergemm/pulse_train.hpp"

namespace mndiag::workload {

PulseTrain::PulseTrain(Device& device, Lane& lane, VerifiedGemm& gemm, PulseShape shape,
                       const std::uint64_t* clock_offset)
    : lane_(lane), gemm_(gemm), shape_(shape), tally_(device), device_log_(device) {
  Stream& stream = lane.stream();
  const auto period_ns =
      static_cast<std::uint64_t>(std::chrono::round<std::chrono::nanoseconds>(shape.period).count());
  const auto gate = [&](bool ends_pulse, bool starts_pulse) {
    stream.launch(
        kernels::PulseGate{device_log_.on_device(), clock_offset, period_ns, ends_pulse, starts_pulse});
  };
  graph_ = stream.capture([&] {
    tally_.begin(stream);
    for (int pulse = 0; pulse < shape.per_batch; ++pulse) {
      gate(pulse > 0, true);
      for (int product = 0; product < shape.products; ++product) gemm.enqueue(tally_);
    }
    gate(true, false);
  });
}

void PulseTrain::submit_batch() {
  Stream& stream = lane_.stream();
  const auto enqueue = [&](std::size_t slot) {
    if (!begun_) device_log_.zero(stream);
    begun_ = true;
    stream.replay(*graph_);
    tally_.end(stream, slot);
    device_log_.publish(stream, slot);
  };
  lane_.submit(enqueue, [this](std::size_t slot) { collect(slot); });
}

void PulseTrain::collect(std::size_t slot) {
  VerifiedGemm::require_identical(tally_, slot,
                                  static_cast<std::uint64_t>(shape_.per_batch) * shape_.products);
  log_ = device_log_.read(slot);
  constexpr std::uint64_t remembered = kernels::PulseLog::remembered;
  for (std::uint64_t back = 1; back <= std::min<std::uint64_t>(remembered, shape_.per_batch); ++back) {
    lengths_.add(
        static_cast<double>(std::max<std::uint64_t>(log_.length_ns[(log_.pulses - back) % remembered], 1)) *
        1e-9);
  }
}

double PulseTrain::typical_gflops() const {
  return gemm_.shape().flops() * shape_.products / typical_pulse().count() / 1e9;
}

double PulseTrain::mean_gflops() const {
  return gemm_.shape().flops() * static_cast<double>(products()) / span().count() / 1e9;
}

// From the first pulse's start to the end of the last one's period.
Seconds PulseTrain::span() const {
  const Seconds last_pulse =
      std::chrono::nanoseconds(log_.length_ns[(log_.pulses - 1) % kernels::PulseLog::remembered]);
  return std::chrono::nanoseconds(log_.last_start_ns - log_.first_start_ns + 1) +
         std::max(last_pulse, shape_.period);
}

}  // namespace mndiag::workload
