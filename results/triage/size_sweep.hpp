// The collectives layer: sweeps over sizes, mndiag's own and those of nccl-tests.
#pragma once

#include <span>

#include "results/triage/layer.hpp"

namespace mndiag::triage {

struct SweepPoint {
  std::uint64_t bytes = 0;
  double busbw = 0;  // GB/s.
  MNDIAG_FIELDS(bytes, busbw)
};

struct SizeSweep {
  std::string source;  // A file's name, or a run's id.
  bool saved = false;
  std::string collective;  // Empty if the output does not say.
  std::vector<std::string> hosts;
  int ranks = 0;
  Backend backend = Backend::cuda;
  Path path = Path::unknown;
  std::vector<SweepPoint> points;  // By size.
  bool wrong_data = false;
  std::string error;  // What it ended with.
  bool complete = false;
  MNDIAG_FIELDS(source, saved, collective, hosts, ranks, backend, path, points, wrong_data, error, complete)

  // Zero without points.
  [[nodiscard]] double peak() const;
};

// One for each collective of a run of the nccl workload.
std::vector<SizeSweep> sweeps_in(const Report& report);

std::vector<Measurement> sweep_measurements(std::span<const SizeSweep> sweeps);

struct SweepLimits {
  double least_gb_per_s = 0;  // For the peak of a saved sweep.
  // What the transport layer measured for all of a host's rails together; zero if it did not.
  double between_hosts_gb_per_s = 0;
};

void examine_sweeps(std::span<const SizeSweep> sweeps, const SweepLimits& limits, Examination& collectives);

}  // namespace mndiag::triage
