#include "results/model/finding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "results/model/host_list.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/model/xid.hpp"

namespace mndiag {
namespace {

Remedy remedy_by_part(const Finding& finding) {
  if (!finding.is_traced()) return Remedy::inspect;
  switch (finding.part) {
    case FaultPart::gpu: return Remedy::reset_gpu;
    case FaultPart::nvlink:
    case FaultPart::network: return Remedy::reset_link;
    case FaultPart::host: return finding.code == FaultCode::hang ? Remedy::restart_job : Remedy::reboot;
    default: return Remedy::inspect;
  }
}

std::string_view advice_by_remedy(Remedy remedy) {
  switch (remedy) {
    case Remedy::none: return "Read the host's kernel log.";
    case Remedy::restart_job: return "Run again. If it recurs on this GPU, drain the host and reset the GPU.";
    case Remedy::reboot: return "Drain and reboot the host.";
    case Remedy::replace:
      return "Drain the host, save the output of nvidia-bug-report.sh, and report it to the vendor.";
    case Remedy::inspect: return "Drain the host, and inspect the GPU's seating and power cables.";
    default:
      return "Drain the host, save the output of nvidia-bug-report.sh, and reset the GPU. If it fails again, "
             "have it "
             "replaced.";
  }
}

std::string_view advice_by_part(const Finding& finding) {
  switch (finding.scope) {
    case Scope::ambiguous:
      return finding.kind == FindingKind::slow
                 ? "Run 'mndiag triage' on these hosts, and check what they share."
                 : "Run again with --isolate to narrow it down, and read the ranks' logs.";
    case Scope::rack: return "Check the switch and the uplinks that these hosts share.";
    case Scope::link:
      return finding.part == FaultPart::nvlink
                 ? "Check the NVLinks with 'nvidia-smi nvlink -s' and '-e', and the switch's log."
                 : "Check the cables, switches, routes and firewalls between them.";
    default: break;
  }
  switch (finding.part) {
    case FaultPart::nvlink:
      return "Drain the host, and check the NVLinks with 'nvidia-smi nvlink -s' and '-e'.";
    case FaultPart::pcie: return row_of(FaultCode::pcie_degraded).next_step;
    case FaultPart::network:
      return "Drain the host, and check its network adapters, cables and switch ports.";
    case FaultPart::gpu: return advice_by_remedy(finding.remedy);
    default: return "Drain the host, and check its processors, memory and kernel log.";
  }
}

std::string place_of(const Finding& finding, Backend backend) {
  return finding.scope == Scope::host || finding.devices.empty() ? fold_host_names(finding.hosts)
                                                                 : describe_devices(finding.devices, backend);
}

std::string said_at(const std::string& place, const std::string& text) {
  return place.empty() || text.empty() ? text : fmt::format("{}: {}", place, text);
}

}  // namespace

Finding finding_of(FaultCode code, std::string message, Scope scope, std::string next_step) {
  const FaultRow& row = row_of(code);
  return {.kind = row.kind,
          .severity = row.severity,
          .scope = scope,
          .message = std::move(message),
          .next_step = std::move(next_step),
          .topic = row.topic,
          .code = code,
          .part = row.part,
          .remedy = row.remedy.value_or(Remedy::none)};
}

Finding finding_of_xid(int xid) {
  const XidRow row = xid_row(xid);
  Finding finding = finding_of(row.code, describe_xid(xid),
                               row.weight == XidWeight::either_end ? Scope::link : Scope::device);
  finding.xid = xid;
  finding.severity = row.severity();
  finding.part = row.part;
  finding.remedy = row.remedy;
  return finding;
}

Finding finding_on_path(FaultCode code, std::string message, Path path, Scope scope) {
  Finding finding = finding_of(code, std::move(message), scope);
  finding.part = path == Path::nvlink   ? FaultPart::nvlink
                 : path == Path::pcie   ? FaultPart::pcie
                 : path == Path::memory ? FaultPart::gpu
                                        : FaultPart::network;
  if (code == FaultCode::transfer_failed && finding.part != FaultPart::network) finding.topic = Topic::nvlink;
  return finding;
}

Finding locate(Finding finding, std::vector<std::string> hosts, std::vector<std::string> devices,
               Backend backend) {
  finding.hosts = std::move(hosts);
  finding.devices = std::move(devices);
  if (backend == Backend::cpu && finding.part == FaultPart::gpu) finding.part = FaultPart::host;
  if (finding.remedy == Remedy::none && !row_of(finding.code).remedy &&
      (finding.code != FaultCode::xid || !finding.xid))
    finding.remedy = remedy_by_part(finding);
  const std::string place = finding.parts.empty() ? place_of(finding, backend) : "";
  finding.next_step = said_at(place, finding.next_step.empty() ? advice_for(finding) : finding.next_step);
  finding.message = said_at(place, finding.message);
  return finding;
}

Finding locate(Finding finding, std::vector<std::string> devices, Backend backend) {
  std::vector<std::string> hosts;
  std::set<std::string> seen;
  for (const auto& device : devices) {
    if (seen.insert(host_of(device)).second) hosts.push_back(host_of(device));
  }
  return locate(std::move(finding), std::move(hosts), std::move(devices), backend);
}

std::string describe_devices(const std::vector<std::string>& devices, Backend backend) {
  std::map<std::string, std::set<int>> ids_by_host;
  for (const auto& device : devices) ids_by_host[host_of(device)].insert(id_of(device));
  std::map<std::set<int>, std::vector<std::string>> hosts_by_ids;
  for (const auto& [host, ids] : ids_by_host) hosts_by_ids[ids].push_back(host);
  std::vector<std::string> parts;
  for (const auto& [ids, hosts] : hosts_by_ids) {
    parts.push_back(fmt::format("{} {}{} {}", fold_host_names(hosts), device_noun(backend),
                                ids.size() > 1 ? "s" : "", fold_device_ids({ids.begin(), ids.end()})));
  }
  std::ranges::sort(parts);
  // It may be repeated for each device, so it must not grow with their number.
  const std::string text = join(parts, ", ");
  return text.size() <= 200 || parts.size() == 1
             ? text
             : fmt::format("{} of {}", count_of(devices.size(), device_noun(backend)),
                           count_of(ids_by_host.size(), "host"));
}

std::string message_with_serials(const Finding& finding) {
  const Dictionary& serials = finding.serial_numbers;
  if (serials.empty()) return finding.message;
  if (finding.devices.size() == 1)
    return fmt::format("{} [serial {}]", finding.message, serials.begin()->second);
  constexpr std::size_t most = 8;
  std::vector<std::string> items;
  for (const auto& [device, serial] : serials) {
    if (items.size() < most) items.push_back(fmt::format("{} {}", device, serial));
  }
  return fmt::format("{} [serials: {}{}]", finding.message, join(items, ", "),
                     serials.size() > most ? ", and more" : "");
}

std::string advice_for(const Finding& finding) {
  const std::string_view own = row_of(finding.code).next_step;
  return std::string(own.empty() ? advice_by_part(finding) : own);
}

std::vector<std::string> next_steps_of(const std::vector<Finding>& findings, Backend backend) {
  std::vector<std::string> steps;
  std::map<std::pair<std::string, Scope>, std::pair<std::size_t, Finding>> shared;
  for (const auto& finding : findings) {
    const std::string advice = advice_for(finding);
    if (!finding.is_traced() || finding.next_step != said_at(place_of(finding, backend), advice)) {
      steps.push_back(finding.next_step);
      continue;
    }
    const auto [entry, is_new] = shared.try_emplace({advice, finding.scope}, steps.size(), finding);
    if (is_new) steps.emplace_back();
    Finding& all = entry->second.second;
    all.hosts.insert(all.hosts.end(), finding.hosts.begin(), finding.hosts.end());
    all.devices.insert(all.devices.end(), finding.devices.begin(), finding.devices.end());
  }
  for (auto& [key, entry] : shared) {
    auto& [position, all] = entry;
    for (auto* names : {&all.hosts, &all.devices}) {
      std::ranges::sort(*names);
      names->erase(std::unique(names->begin(), names->end()), names->end());
    }
    steps[position] = said_at(place_of(all, backend), key.first);
  }
  return steps;
}

std::string count_of_warnings(const std::vector<Finding>& findings) {
  const auto count = std::ranges::count(findings, Severity::warning, &Finding::severity);
  return count > 0 ? count_of(count, "warning") : "";
}

bool has_new_warning(const std::vector<Finding>& findings) {
  return std::ranges::any_of(findings, [](const Finding& finding) {
    return finding.severity == Severity::warning && !finding.repeated;
  });
}

}  // namespace mndiag
