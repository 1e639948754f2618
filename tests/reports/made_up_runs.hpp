// Reports of runs that never happened, of any size.
#pragma once

#include <fmt/format.h>

#include <functional>

#include "results/baselines/judgement.hpp"
#include "results/model/host_list.hpp"
#include "results/model/text.hpp"

namespace mndiag::test {

struct MadeUpRun {
  Report report;
  std::vector<std::string> devices;

  // The hosts are n1, n2 and so on, and all have passed.
  MadeUpRun(const std::string& workload, int hosts, int devices_each)
      : report{.run = {.id = "20260131-020000-abcdef",
                       .workload = workload,
                       .started = "2026-01-31T02:00:00Z",
                       .ended = "2026-01-31T02:01:40Z",
                       .parameters = {{workload + ".time_to_run", "60"}, {workload + ".iterations", "20"}}},
               .status = Status::Pass} {
    for (int number = 1; number <= hosts; ++number) {
      HostReport& host = report.hosts.emplace_back(HostReport{
          fmt::format("n{}", number), Status::Pass, false, "0.1.0", "580.95", "", {{"nccl", "2.28.9"}}});
      for (int id = 0; id < devices_each; ++id) {
        host.devices.push_back({{id, fmt::format("GPU-{}-{}", number, id), "H100"}, Status::Pass});
        devices.push_back(device_name(host.name, id));
      }
    }
  }

  // Up to 1% either way, the same in every run.
  [[nodiscard]] double noisy(double value) const {
    return value * (0.99 + static_cast<double>(report.measurements.size() * 7919 % 101) / 5000);
  }

  MadeUpRun& pairs(const std::function<double(int from, int to)>& rate, const std::string& unit = "GB/s") {
    for (int from = 0; from < std::ssize(devices); ++from) {
      for (int to = 0; to < std::ssize(devices); ++to) {
        if (from != to)
          report.measurements.push_back({"write", devices[from], devices[to], Path::nvlink, 1U << 20U,
                                         "median", noisy(rate(from, to)), unit});
      }
    }
    return *this;
  }

  MadeUpRun& gemm(const std::function<double(int rank)>& rate) {
    for (int rank = 0; rank < std::ssize(devices); ++rank)
      report.measurements.push_back(
          {"gemm_unpulsed", devices[rank], "", Path::unknown, 0, "median", noisy(rate(rank)), "GFLOP/s"});
    return *this;
  }

  // A rate for each of the sizes 1 KiB, 4 KiB and so on.
  MadeUpRun& all_reduce(const std::vector<double>& rates, Path path = Path::rdma) {
    for (std::uint64_t bytes = 1024; const double rate : rates) {
      report.measurements.push_back({"all_reduce", devices[0], "", path, bytes, "busbw", rate, "GB/s"});
      bytes *= 4;
    }
    return *this;
  }

  [[nodiscard]] baselines::Baseline baseline() const { return baselines::make_baseline("good", {report}); }

  MadeUpRun& judged_by(const baselines::Baseline& baseline, const baselines::BaselineTerms& terms = {}) {
    baselines::judge_by_baseline(baseline, terms, report);
    return *this;
  }

  // A letter for each device, which is ? for a suspect, and then each finding's scope.
  [[nodiscard]] std::string verdicts() const {
    std::string text = fmt::format("{} ", name_of(report.status.value()));
    for (const auto& host : report.hosts) {
      for (const auto& device : host.devices)
        text += device.suspect ? '?' : name_of(device.status.value()).front();
    }
    for (const auto& finding : report.findings) text += fmt::format(" {}", name_of(finding.scope));
    return text;
  }
};

inline auto everywhere(double value) {
  return [value](auto...) { return value; };
}

}  // namespace mndiag::test
