#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "orchestrator/operations/doctor/checks.hpp"

namespace mndiag::doctor {
namespace {

constexpr const char* set_clock =
    "sudo timedatectl set-ntp true. With chrony, to step it at once: sudo chronyc makestep";

// What the hosts are compared with, as an offset from the head: the head itself, unless most hosts agree
// with each other and not with it. The lower bounds are used, as an answer's way back is the quicker one.
double reference_offset(const Checkup& found) {
  const double limit = found.request.max_clock_skew;
  std::vector<ClockOffset> offsets;
  for (const auto& host : found.hosts) {
    if (std::isfinite(host.clock.least)) offsets.push_back(host.clock);
  }
  if (offsets.size() < 2) return 0;
  std::ranges::sort(offsets, {}, &ClockOffset::least);
  const ClockOffset median = offsets[offsets.size() / 2];
  const auto agreeing = std::ranges::count_if(
      offsets, [&](const auto& offset) { return std::abs(offset.least - median.least) <= limit; });
  const bool head_differs = median.least > limit || median.most < -limit;
  return head_differs && 2 * agreeing > std::ssize(offsets) + 1 ? median.least : 0;
}

Check wrong_clock(double ahead, std::string_view reference) {
  return failed(fmt::format("{:.1f} s {} {}", std::abs(ahead), ahead > 0 ? "ahead of" : "behind", reference),
                set_clock);
}

}  // namespace

Results clock(const Checkup& found) {
  const double limit = found.request.max_clock_skew;
  const double reference = reference_offset(found);
  const char* whose = reference == 0 ? "the head" : "most hosts";
  return for_each_host(found, [&](const Examined& host) {
    const double least = host.clock.least - reference;
    const double most = host.clock.most - reference;
    if (least > limit || most < -limit) return wrong_clock(least, whose);
    if (least >= -limit && most <= limit) return passed(fmt::format("within {} s of {}", limit, whose));
    return skipped(fmt::format("its answers took too long to tell a skew of {} s", limit));
  });
}

Check head_clock(const Checkup& found) {
  const double reference = reference_offset(found);
  return reference == 0 ? passed("the hosts do not outvote it") : wrong_clock(-reference, "most hosts");
}

}  // namespace mndiag::doctor
