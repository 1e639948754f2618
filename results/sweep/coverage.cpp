#include "results/sweep/coverage.hpp"

#include <fmt/format.h>

#include <cmath>

#include "results/model/host_list.hpp"
#include "results/model/text.hpp"
#include "results/rendering/timeline.hpp"
#include "workloads/catalogue/catalogue.hpp"

namespace mndiag::sweep {
namespace {

void lower_to(std::optional<double>& least, double value) { least = std::min(least.value_or(value), value); }

std::string text_of(const rendering::Covered& covered, Backend backend) {
  const std::string noun(device_noun(backend));
  const std::string memory = covered.memory_percent
                                 ? fmt::format("{:g}% of each GPU's memory", *covered.memory_percent)
                                 : fmt::format("{:g} MiB of memory for each {}", covered.memory_mib, noun);
  return fmt::format(
      "In {:g} minutes, on each host that passed: {}; {}; {}; {}; {}. A Pass says that these tests saw no "
      "fault, and not that a {} cannot corrupt data.",
      covered.minutes, memory,
      covered.types.empty() ? "no products" : "products in " + join(covered.types, ", "),
      covered.pairs == 0 ? fmt::format("no link between {}s", noun)
                         : fmt::format("{} one-way links between {}s in all", covered.pairs, noun),
      covered.network_senders == 0
          ? "no network"
          : fmt::format("the network from {} in all", count_of(covered.network_senders, noun)),
      covered.collectives.empty() ? "no collective" : join(covered.collectives, ", "), noun);
}

}  // namespace

void CoverageLog::add(const Report& run) {
  std::map<std::string, std::uint64_t> memory_bytes;
  for (const auto& host : run.hosts) {
    for (const auto& device : host.devices)
      memory_bytes[device_name(host.name, device.info.id)] = device.info.memory_bytes;
  }
  const catalogue::WorkloadTraits traits = catalogue::traits_of(run.run.workload);
  for (const auto& figure : run.measurements) {
    Host& host = hosts_[host_of(figure.from)];
    if (figure.testcase == "memory_tested") {
      host.memory_mib[id_of(figure.from)] = figure.value;
      if (memory_bytes[figure.from] > 0)
        lower_to(host.memory_percent,
                 100 * figure.value * 0x1p20 / static_cast<double>(memory_bytes[figure.from]));
    } else if (traits.is_local && figure.testcase.text().starts_with("gemm_")) {
      host.types.insert(figure.testcase.text().substr(figure.testcase.text().find('_') + 1));
    } else if (figure.testcase == "each_adapter" || traits.uses_map) {
      host.network_senders.insert(figure.from);
    } else if (traits.measures_transfers && !figure.to.empty() &&
               !figure.testcase.text().ends_with("_retest")) {
      host.pairs.emplace(figure.from, figure.to);
    } else if (figure.statistic == "busbw" && memory_bytes.size() > 1) {
      for (const auto& member : run.hosts) hosts_[member.name].collectives.insert(figure.testcase);
    }
  }
}

rendering::Covered CoverageLog::of(const std::vector<std::string>& hosts,
                                   const RunInfo& qualification) const {
  const double seconds =
      rendering::epoch_seconds(qualification.ended) - rendering::epoch_seconds(qualification.started);
  rendering::Covered covered{.minutes = std::round(seconds / 6) / 10, .text = "No host passed."};
  if (hosts.empty()) return covered;

  std::optional<double> memory_mib;
  std::map<std::string, std::size_t> hosts_with;
  for (const auto& name : hosts) {
    const Host host = hosts_.contains(name) ? hosts_.at(name) : Host{};
    for (const auto& [device, mebibytes] : host.memory_mib) lower_to(memory_mib, mebibytes);
    if (host.memory_percent) lower_to(covered.memory_percent, std::floor(*host.memory_percent * 10) / 10);
    for (const auto& type : host.types) ++hosts_with[type];
    for (const auto& collective : host.collectives) {
      if (++hosts_with[collective] == hosts.size()) covered.collectives.push_back(collective);
    }
    covered.pairs += static_cast<int>(host.pairs.size());
    covered.network_senders += static_cast<int>(host.network_senders.size());
  }
  for (const auto type : names_of<NumberType>()) {
    if (hosts_with[std::string(type)] == hosts.size()) covered.types.emplace_back(type);
  }
  covered.memory_mib = memory_mib.value_or(0);
  covered.text = text_of(covered, qualification.backend);
  return covered;
}

}  // namespace mndiag::sweep
