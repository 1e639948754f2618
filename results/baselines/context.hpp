// What a run's figures depend on, and how two runs differ in it.
#pragma once

#include "results/model/plan.hpp"
#include "results/model/report.hpp"

namespace mndiag::baselines {

// A value that differs among the hosts is their values, sorted and joined with ", ". An empty one is unknown.
struct Context {
  // Figures are comparable only if these agree.
  std::string workload;
  Backend backend = Backend::cuda;
  std::string model;
  Dictionary parameters;  // Only those that bear on the figures.

  // These may change, and are the first suspects when the figures do.
  Dictionary versions;     // Under "driver", "firmware", "mndiag" and the libraries' names, such as "nccl".
  Dictionary environment;  // The ranks' variables, and how they were launched.
  MNDIAG_FIELDS(workload, backend, model, parameters, versions, environment)
};

struct Difference {
  std::string what;
  std::string before;
  std::string after;
  MNDIAG_FIELDS(what, before, after)
};

Context context_of(const Report& report);
// Of a run that has not started. Without a plan, nothing is known about its hosts.
Context context_of(const RunInfo& run, const Plan* plan);

// What makes the figures incomparable. What either side does not know is no difference.
std::vector<Difference> mismatches(const Context& before, const Context& after);
// What changed in the versions and the environment.
std::vector<Difference> changes(const Context& before, const Context& after);

// "driver 570.86 -> 580.95; nccl 2.26.2 -> 2.28.9".
std::string describe(const std::vector<Difference>& differences);
// "a=1 b=2".
std::string settings_text(const Dictionary& settings);

}  // namespace mndiag::baselines
