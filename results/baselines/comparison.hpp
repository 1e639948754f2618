// What changed from one run or sweep to another.
#pragma once

#include "results/baselines/context.hpp"
#include "results/baselines/series.hpp"

namespace mndiag::baselines {

struct ComparedRun {
  std::string id;
  std::string workload;
  std::string started;
  std::optional<Status> status;
  bool drill = false;
  MNDIAG_FIELDS(id, workload, started, status, drill)
};

struct HostChange {
  std::string host;
  std::string what;
  std::string before;
  std::string after;
  MNDIAG_FIELDS(host, what, before, after)
};

MNDIAG_ENUM(SpeedChange, same, slower, faster)

struct FigureChange {
  Quantity quantity;
  std::string device;                  // Empty for the median of all.
  std::optional<Direction> direction;  // Of the device's transfers.
  std::optional<double> before;
  std::optional<double> after;
  std::optional<double> change_percent;  // Of the value, so a time that grows is slower.
  std::optional<SpeedChange> speed;
  MNDIAG_FIELDS(quantity, device, direction, before, after, change_percent, speed)
};

struct Comparison {
  ComparedRun before;
  ComparedRun after;
  bool comparable = true;
  double tolerance = 0;  // A figure that changed by less is the same.
  std::vector<Difference> mismatches;
  std::vector<Difference> changes;
  std::vector<HostChange> hosts;
  std::vector<Finding> new_findings;
  std::vector<Finding> gone_findings;
  std::vector<FigureChange> figures;
  std::vector<FigureChange> devices;  // Those that changed unlike the rest, the slowest first.
  MNDIAG_FIELDS(before, after, comparable, tolerance, mismatches, changes, hosts, new_findings, gone_findings,
                figures, devices)
};

Comparison compare_runs(const Report& before, const Report& after,
                        std::optional<double> tolerance = std::nullopt);

}  // namespace mndiag::baselines
