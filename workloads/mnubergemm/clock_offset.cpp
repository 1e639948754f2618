#include "workloads/mnubergemm/clock_offset.hpp"

namespace mndiag::workload {

DeviceClockOffset::DeviceClockOffset(Rank& rank)
    : lane_(rank, "clock", Reach::local, Priority::high),
      shared_(rank.device().allocate(sizeof(Shared), Memory::pinned)),
      same_clock_(rank.device().properties().is_host),
      known_(same_clock_) {
  shared() = {};
}

void DeviceClockOffset::follow() {
  lane_.poll();
  if (same_clock_ || !lane_.idle() || Clock::now() < next_measurement_) return;
  measure();
  next_measurement_ = Clock::now() + std::chrono::milliseconds(known_ ? 100 : 10);
}

// The device writes its time into host memory, and the host notes its own as the value appears. How long the
// kernel took to start does not matter, and the write's latency is alike for all devices.
void DeviceClockOffset::measure() {
  constexpr std::uint64_t longest_spin_ns = 500'000;
  constexpr std::uint64_t longest_blink_ns = 3'000;  // Any longer, and this thread was not looking.
  std::uint64_t* stamp = &shared().stamp_ns;
  kernels::store(stamp, 0);
  std::uint64_t last_unseen = kernels::timer_ns();
  lane_.submit([&](std::size_t) { lane_.stream().launch(kernels::Stamp{stamp}); });

  for (const std::uint64_t give_up = kernels::timer_ns() + longest_spin_ns; last_unseen < give_up;) {
    const std::uint64_t now = kernels::timer_ns();
    if (const std::uint64_t device_ns = kernels::load(stamp); device_ns != 0) {
      if (kernels::timer_ns() - last_unseen > longest_blink_ns) return;
      kernels::store(&shared().host_minus_device_ns, now - device_ns);
      known_ = true;
      return;
    }
    last_unseen = now;
  }
}

}  // namespace mndiag::workload
