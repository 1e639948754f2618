// Whether the hosts are fit to be tested together, judged from their inventories.
#pragma once

#include <optional>

#include "results/model/failure.hpp"
#include "results/model/host_list.hpp"
#include "results/model/plan.hpp"

namespace mndiag::checks {

struct Expectations {
  Backend backend = Backend::cuda;
  std::optional<int> devices_per_host;
  bool allow_mixed = false;
  std::vector<std::string> ignored_processes;
  MNDIAG_FIELDS(backend, devices_per_host, allow_mixed, ignored_processes)
};

struct SurveyedHost {
  HostChoice choice;
  Inventory inventory;
};

struct Fitness {
  std::vector<PlannedHost> hosts;  // With the devices that were asked for and exist.
  std::vector<Problem> problems;   // Of every host, not just the first.
  std::vector<std::string> notices;
};

Fitness assess_fitness(const std::vector<SurveyedHost>& surveyed, const Expectations& expectations);

Problem reserved_device_problem(const std::string& host, std::string_view device, std::string_view holder);

}  // namespace mndiag::checks
