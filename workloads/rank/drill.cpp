#include "workloads/rank/drill.hpp"

#include <csignal>

namespace mndiag::workload {
namespace {

constexpr std::size_t max_drilled_streams = 1024;
// Enough to stand out even among CPUs, whose rates halve when they share a core.
constexpr std::uint64_t slowdown = 20;

}  // namespace

DrillTap::DrillTap(Device& device, DrillKind kind)
    : kind_(kind),
      armed_(device.allocate(sizeof(std::uint64_t), Memory::pinned)),
      start_times_(device.allocate(max_drilled_streams * sizeof(std::uint64_t), Memory::device)) {
  kernels::store(armed_.as<std::uint64_t>(), 0);
  device.install(*this);
}

void DrillTap::begin() {
  if (kind_ == DrillKind::crash) std::raise(SIGKILL);
  if (kind_ == DrillKind::hang) std::raise(SIGSTOP);
  kernels::store(armed_.as<std::uint64_t>(), 1);
}

void DrillTap::before(Stream& stream) {
  if (kind_ == DrillKind::slow) stream.launch(kernels::Stamp{start_time_of(stream)});
}

void DrillTap::after(Stream& stream, Region output) {
  const auto* armed = armed_.as<std::uint64_t>();
  if (kind_ == DrillKind::slow) stream.launch(kernels::Stretch{armed, start_time_of(stream), slowdown});
  if (kind_ == DrillKind::corrupt && output.bytes > 0) {
    // Another place each time, or data that is copied twice would be flipped back.
    stream.launch(kernels::FlipBit{armed, output.quads() + outputs_++ % output.quad_count(), 1});
  }
}

std::uint64_t* DrillTap::start_time_of(const Stream& stream) {
  const std::size_t number = stream_numbers_.try_emplace(&stream, stream_numbers_.size()).first->second;
  return start_times_.as<std::uint64_t>() + number % max_drilled_streams;
}

}  // namespace mndiag::workload
