#include "results/triage/size_sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag::triage {
namespace {

// On sound hardware all_reduce can halve beyond two hosts, where trees no longer have the advantage.
constexpr double least_share_when_scaled = 0.4;
// CPU ranks may be limited by their processors instead of the network, so there it takes more to fail.
constexpr double least_share_on_cpus = 0.05;
constexpr double least_share_of_equals = 0.7;
constexpr double least_share_of_peak = 0.4;

// Below this, latency rules, and it grows with the ranks.
std::uint64_t least_telling_bytes(const SizeSweep& sweep) {
  constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20U;
  return sweep.backend == Backend::cuda ? 4 * mebibyte * std::max(sweep.ranks, 16) : mebibyte / 2;
}

// Zero if it has no size up to `most_bytes` that tells of bandwidth.
double peak_up_to(const SizeSweep& sweep, std::uint64_t most_bytes) {
  double peak = 0;
  for (const auto& point : sweep.points) {
    if (point.bytes >= least_telling_bytes(sweep) && point.bytes <= most_bytes)
      peak = std::max(peak, point.busbw);
  }
  return peak;
}

std::string label_of(const SizeSweep& sweep) {
  return fmt::format("{} on {}{}", sweep.collective.empty() ? "the collective" : sweep.collective,
                     sweep.hosts.empty() ? "unnamed hosts" : count_of(sweep.hosts.size(), "host"),
                     sweep.saved ? " in " + quote(sweep.source) : "");
}

class SweepJudge {
 public:
  SweepJudge(std::span<const SizeSweep> all, const SweepLimits& limits, Examination& collectives)
      : all_(all), limits_(limits), collectives_(collectives) {}

  void judge(const SizeSweep& sweep) {
    if (!ended_well(sweep)) return;
    check_collapse(sweep);
    check_scaling(sweep);
    if (sweep.saved) check_saved(sweep);
    const std::string figure = fmt::format("{} reaches {:.4g} GB/s", label_of(sweep), sweep.peak());
    if (!sweep.saved || compared_.contains(&sweep)) {
      collectives_.checked(figure);
    } else {
      uncompared_.emplace_back(&sweep, figure);
    }
  }

  // A sweep that others were compared with has been compared too.
  void finish() {
    for (const auto& [sweep, figure] : uncompared_) {
      if (compared_.contains(sweep))
        collectives_.checked(figure);
      else
        collectives_.missed(figure +
                            ", with nothing to compare that with: give --min-bandwidth, or more outputs");
    }
  }

 private:
  // A collective is as slow as its slowest member, and does not say which that is.
  void report(const SizeSweep& sweep, FaultCode code, const std::string& message, const char* next_step,
              bool is_error = true) {
    Finding finding =
        finding_of(code, message, sweep.hosts.size() == 1 ? Scope::host : Scope::ambiguous, next_step);
    finding.remedy = Remedy::inspect;
    collectives_.found(sweep.hosts, error_if(is_error, std::move(finding)));
  }

  void report_slow(const SizeSweep& sweep, const std::string& message, bool is_error = true) {
    report(sweep, FaultCode::slow_transfer, message,
           "Run 'mndiag --run mnnvbandwidth' on these hosts to find a slow pair, and 'mndiag --run nvloom -p "
           "suite=fabric-stress' to find congestion.",
           is_error);
  }

  bool ended_well(const SizeSweep& sweep) {
    const char* isolate = "Run 'mndiag --run nccl --isolate' on these hosts, to trace it to a device.";
    if (sweep.wrong_data)
      report(sweep, FaultCode::wrong_data, label_of(sweep) + " gave wrong results", isolate);
    if (!sweep.error.empty())
      report(sweep, FaultCode::transfer_failed,
             fmt::format("{} ended with: {}", label_of(sweep), sweep.error), isolate);
    if (!sweep.complete || sweep.points.empty())
      collectives_.missed(label_of(sweep) + " did not get to its end");
    return !sweep.points.empty();
  }

  void check_collapse(const SizeSweep& sweep) {
    const SweepPoint& last = sweep.points.back();
    if (last.bytes < least_telling_bytes(sweep) || sweep.backend == Backend::cpu ||
        last.busbw >= least_share_of_peak * sweep.peak())
      return;
    report_slow(sweep, fmt::format("{} falls from {:.4g} to {:.4g} GB/s as the size grows to {} MiB",
                                   label_of(sweep), sweep.peak(), last.busbw, last.bytes >> 20U));
  }

  static bool are_alike(const SizeSweep& a, const SizeSweep& b) {
    return &a != &b && a.saved == b.saved && a.collective == b.collective && !a.collective.empty() &&
           !b.points.empty() && !a.hosts.empty() && a.ranks * b.hosts.size() == b.ranks * a.hosts.size() &&
           !b.hosts.empty() && b.ranks > 1;
  }

  // Their peaks over the sizes that both have, unless those are too small to tell.
  std::optional<std::pair<double, double>> compare(const SizeSweep& sweep, const SizeSweep& other) {
    const std::uint64_t largest = std::min(sweep.points.back().bytes, other.points.back().bytes);
    const std::pair peaks(peak_up_to(sweep, largest), peak_up_to(other, largest));
    if (largest < least_telling_bytes(sweep) || peaks.second <= 0 || sweep.points.front().bytes > largest)
      return std::nullopt;
    compared_.insert({&sweep, &other});
    return peaks;
  }

  // Against the next smaller scale, so that only the step at which it breaks is named.
  void check_scaling(const SizeSweep& sweep) {
    const SizeSweep* below = nullptr;
    for (const auto& other : all_) {
      if (!are_alike(sweep, other) || other.hosts.size() >= sweep.hosts.size()) continue;
      if (below == nullptr ||
          std::pair(other.hosts.size(), other.peak()) > std::pair(below->hosts.size(), below->peak()))
        below = &other;
    }
    // A network is slower than what joins one host's GPUs, so that step is held to the transport's rate.
    const bool leaves_nvlink = below != nullptr && below->hosts.size() == 1 && sweep.path != Path::nvlink;
    if (below == nullptr || (leaves_nvlink && (sweep.saved || sweep.path != Path::rdma))) return;
    const auto peaks = compare(sweep, *below);
    if (!peaks) return;
    const bool by_transport = leaves_nvlink && limits_.between_hosts_gb_per_s < peaks->second;
    const double expected = by_transport ? limits_.between_hosts_gb_per_s : peaks->second;
    if (peaks->first >= least_share_when_scaled * expected) return;
    report_slow(
        sweep,
        fmt::format("scaling breaks between {} and {} hosts: {} reaches {:.4g} GB/s, against {:.4g} {}",
                    below->hosts.size(), sweep.hosts.size(), label_of(sweep), peaks->first, expected,
                    by_transport ? "that the rails carry" : "on " + count_of(below->hosts.size(), "host")),
        sweep.backend == Backend::cuda || peaks->first < least_share_on_cpus * expected);
  }

  void check_saved(const SizeSweep& sweep) {
    if (limits_.least_gb_per_s > 0) compared_.insert(&sweep);
    if (sweep.peak() < limits_.least_gb_per_s) {
      report_slow(sweep, fmt::format("{} reaches {:.4g} GB/s, below the minimum of {:g}", label_of(sweep),
                                     sweep.peak(), limits_.least_gb_per_s));
    }
    for (const auto& other : all_) {
      const auto peaks =
          are_alike(sweep, other) && other.ranks == sweep.ranks ? compare(sweep, other) : std::nullopt;
      if (!peaks || peaks->first >= least_share_of_equals * peaks->second) continue;
      report_slow(sweep, fmt::format("{} reaches {:.4g} GB/s, against {:.4g} in {}", label_of(sweep),
                                     peaks->first, peaks->second, quote(other.source)));
      return;
    }
  }

  std::span<const SizeSweep> all_;
  SweepLimits limits_;
  Examination& collectives_;
  std::set<const SizeSweep*> compared_;
  std::vector<std::pair<const SizeSweep*, std::string>> uncompared_;
};

}  // namespace

double SizeSweep::peak() const {
  return points.empty() ? 0 : std::ranges::max(points, {}, &SweepPoint::busbw).busbw;
}

std::vector<SizeSweep> sweeps_in(const Report& report) {
  SizeSweep blank{
      .source = report.run.id,
      .backend = report.run.backend,
      .complete = report.status.has_value() && report.coverage.measured == report.coverage.planned};
  for (const auto& host : report.hosts) {
    blank.hosts.push_back(host.name);
    blank.ranks += static_cast<int>(host.devices.size());
  }
  std::vector<SizeSweep> sweeps;
  for (const auto& measurement : report.measurements) {
    if (measurement.statistic != "busbw") continue;
    if (sweeps.empty() || sweeps.back().collective != measurement.testcase)
      sweeps.emplace_back(blank).collective = measurement.testcase;
    sweeps.back().path = measurement.path;
    sweeps.back().points.push_back({measurement.bytes, measurement.value});
  }
  return sweeps;
}

std::vector<Measurement> sweep_measurements(std::span<const SizeSweep> sweeps) {
  std::vector<Measurement> measurements;
  for (const auto& sweep : sweeps) {
    const std::string hosts = fold_host_names(sweep.hosts);
    for (const auto& [bytes, busbw] : sweep.points)
      measurements.push_back({sweep.collective, hosts, "", sweep.path, bytes, "busbw", busbw, "GB/s"});
  }
  return measurements;
}

void examine_sweeps(std::span<const SizeSweep> sweeps, const SweepLimits& limits, Examination& collectives) {
  SweepJudge judge(sweeps, limits, collectives);
  for (const auto& sweep : sweeps) judge.judge(sweep);
  judge.finish();
}

}  // namespace mndiag::triage
