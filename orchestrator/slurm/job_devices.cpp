#include "orchestrator/slurm/job_devices.hpp"

#include <fmt/format.h>

#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag::slurm {
namespace {

using DeviceCounts = std::map<std::string, std::int64_t>;

// From "gpu:h100:2(IDX:0,3),disk(CNT:5),nic:1(IDX:0)". Only devices have an index. Their types are left out,
// since a step may name one only if its job did.
DeviceCounts devices_among(std::string_view resources) {
  DeviceCounts counts;
  for (const auto entry : words(resources, ")")) {
    const std::size_t index = entry.find("(IDX:");
    if (index == std::string_view::npos) continue;
    const auto parts = split(split(entry.substr(0, index), ',').back(), ':');
    counts[std::string(parts.front())] += parse_integer(parts.back()).value_or(1);
  }
  return counts;
}

std::map<DeviceCounts, std::vector<std::string>> hosts_by_devices(std::string_view text) {
  const auto value_of = [](std::string_view field) { return field.substr(field.find('=') + 1); };
  std::map<DeviceCounts, std::vector<std::string>> groups;
  for (const auto line : split(text, '\n')) {
    const auto fields = words(line);
    if (fields.empty() || !fields.front().starts_with("Nodes=") || !fields.back().starts_with("GRES="))
      continue;
    auto& group = groups[devices_among(value_of(fields.back()))];
    for (auto& host : expand_slurm_nodes(value_of(fields.front()))) group.push_back(std::move(host));
  }
  return groups;
}

}  // namespace

DeviceOptions device_options_from(std::string_view text) {
  const auto groups = hosts_by_devices(text);
  DeviceOptions by_host;
  for (const auto& [devices, hosts] : groups) {
    if (devices.empty()) continue;
    std::vector<std::string> wanted;
    for (const auto& [name, count] : devices) wanted.push_back(fmt::format("{}:{}", name, count));
    std::vector<std::string> options{"--gres=" + join(wanted, ",")};
    // Slurm 22.05 refuses the step if another of the job's hosts has fewer, unless that host is excluded.
    std::vector<std::string> unlike;
    for (const auto& other : groups) {
      if (other.first != devices) unlike.insert(unlike.end(), other.second.begin(), other.second.end());
    }
    if (!unlike.empty()) options.push_back("--exclude=" + fold_host_names(unlike));
    for (const auto& host : hosts) by_host.emplace(host, options);
  }
  return by_host;
}

DeviceOptions device_options_of_job(const std::string& job) {
  return device_options_from(ask_slurm({"scontrol", "--details", "show", "job", job}));
}

}  // namespace mndiag::slurm
