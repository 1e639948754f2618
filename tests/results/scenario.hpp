#pragma once

#include <fmt/format.h>

#include "results/model/host_list.hpp"
#include "results/model/text.hpp"
#include "results/verdicts/judge.hpp"
#include "version.hpp"

namespace mndiag {

// A run's plan and records, written by a test. The hosts are n1, n2 and so on.
struct Scenario {
  Plan plan{.cases_per_device = 3};
  std::vector<Record> records;
  int ranks;

  Scenario(int hosts, int devices_each) : ranks(hosts * devices_each) {
    for (int host = 1; host <= hosts; ++host) {
      Inventory inventory{
          .machine = std::to_string(host), .driver_version = "580.95", .workload = {version, 4, 13}};
      for (int id = 0; id < devices_each; ++id)
        inventory.devices.push_back({id, fmt::format("GPU-{}-{}", host, id), "H100"});
      plan.hosts.push_back({fmt::format("n{}", host), inventory});
    }
  }

  Scenario& add(int rank, Observation observed) {
    records.push_back({rank, 0, std::move(observed)});
    return *this;
  }
  Scenario& add_to_all(const Observation& observed, int except = -1) {
    for (int rank = 0; rank < ranks; ++rank) {
      if (rank != except) add(rank, observed);
    }
    return *this;
  }
  Scenario& all_complete() { return add_to_all(record::Completed{3, 100}); }
  // What ranks report that were halted while healthy.
  Scenario& others_wait(int except = -1) {
    return add_to_all(record::Halted{}, except).add_to_all(record::Probe{ProbeOutcome::passed}, except);
  }

  [[nodiscard]] Report report() const { return verdicts::judge(plan, records); }

  // A letter for each rank: Pass, Fail, Skip, or ? for a suspect.
  [[nodiscard]] std::string statuses() const {
    std::string letters;
    for (const auto& host : report().hosts) {
      for (const auto& device : host.devices)
        letters += device.suspect ? '?' : name_of(device.status.value()).front();
    }
    return letters;
  }

  // "severity kind scope devices" for each finding.
  [[nodiscard]] std::string findings() const {
    std::vector<std::string> lines;
    for (const auto& finding : report().findings) {
      lines.push_back(fmt::format("{} {} {} {}", name_of(finding.severity), name_of(finding.kind),
                                  name_of(finding.scope), fold_device_names(finding.devices)));
    }
    return join(lines, " | ");
  }
};

}  // namespace mndiag
