#pragma once

#include "results/model/ranges.hpp"
#include "results/rendering/sweep_report.hpp"
#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {

inline const std::string light_load = "activities=gemm;duty=0.05;freq=10";

inline Arguments cpu_sweep(const std::string& hosts, int group_size, int seconds = 1) {
  return with({"sweep", "--group-size", std::to_string(group_size), "-p", light_load},
              cpu_run(hosts, seconds));
}

// Folded host names, under "Pass", "Skip busy", "Fail corruption" and the like.
inline Dictionary fates(const std::vector<rendering::SweepHost>& hosts) {
  std::map<std::string, std::vector<std::string>> names;
  for (const auto& host : hosts)
    names[std::string(name_of(host.status)) + (host.reason_code ? " " + *host.reason_code : "")].push_back(
        host.hostname);
  Dictionary folded;
  for (const auto& [fate, alike] : names) folded[fate] = fold_host_names(alike);
  return folded;
}

inline Dictionary fates(const Result& sweep) {
  return fates(rendering::read_sweep_document(sweep.json).hosts);
}

}  // namespace mndiag::test
