// Who runs what.
#include "results/sweep/qualifier.hpp"

#include <fmt/format.h>

#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag::sweep {
namespace {

using catalogue::Extent;

// A defect in a device's state, or in its readings, shows again in every stage.
bool repeats(const Finding& earlier, const Finding& later) {
  return earlier.is_same_as(later) && earlier.severity <= later.severity &&
         (earlier.message == later.message || (row_of(later.code).sign != FaultSign::event && !later.limit));
}

}  // namespace

Qualifier::Qualifier(std::vector<catalogue::QualificationStage> stages, const std::vector<HostChoice>& listed,
                     const std::vector<checks::SurveyedHost>& surveyed, Census census,
                     const std::vector<Finding>& health)
    : stages_(std::move(stages)), census_(std::move(census)), states_(stages_.size()) {
  for (const auto& choice : listed) {
    order_.push_back(choice.name);
    hosts_[choice.name] = {choice, {choice.name}};
  }
  for (const auto& [choice, inventory] : surveyed) {
    Host& host = hosts_.at(choice.name);
    host.choice = choice;
    host.report = {.name = choice.name,
                   .version = inventory.workload.version,
                   .driver_version = inventory.driver_version,
                   .active_ports = inventory.active_ports};
    for (const auto& device : inventory.devices) {
      if (!choice.devices.empty() && std::ranges::count(choice.devices, device.id) == 0) continue;
      host.report.devices.push_back({device});
      host.devices[device.id] = {};
      host.domain = device.fabric_domain;
    }
    prerequisites_.passed.insert(choice.name);
    health_.passed.insert(choice.name);
  }
  for (const Pool& pool : census_.pools) {
    for (const auto& name : pool.hosts)
      hosts_.at(name).was_to_have_partners = pool.hosts.size() == 1
                                                 ? census_.pools.size() == 1 && !census_.set_aside.empty()
                                                 : pool.group_size > 1;
  }
  for (const auto& verdict : census_.set_aside) {
    Host& host = hosts_.at(verdict.hostname);
    host.is_out = true;
    host.skip = verdict;
    if (verdict.status == Status::Skip) prerequisites_.skipped.insert(verdict.hostname);
    if (verdict.status == Status::Skip) health_.skipped.insert(verdict.hostname);
  }
  for (const auto* findings : {&std::as_const(census_.findings), &health}) {
    for (const auto& finding : *findings)
      take_finding(finding, true, finding.kind == FindingKind::prerequisite ? prerequisites_ : health_);
  }
}

// Beside other hosts, one that lacks some of its devices would leave theirs without partners on their rails.
std::vector<int> Qualifier::devices_for(const Host& host, std::size_t stage, Extent extent) {
  if (host.is_out || host.stages_tried.contains(stage) || (extent == Extent::whole_job && host.is_in_doubt) ||
      (extent == Extent::adapters && host.is_behind_a_fault))
    return {};
  std::vector<int> ids;
  for (const auto& [id, device] : host.devices) {
    if (!device.is_broken && (extent == Extent::device || !device.corrupts)) ids.push_back(id);
  }
  return extent < Extent::adapters || ids.size() == host.devices.size() ? ids : std::vector<int>{};
}

std::vector<Pool> Qualifier::pools_for(Extent extent,
                                       const std::map<std::string, std::vector<int>>& devices) const {
  std::vector<Pool> pools;
  if (extent == Extent::fabric) {
    Pool all{.group_size = devices.size()};
    for (const auto& [name, ids] : devices) all.hosts.push_back(name);
    return {all};
  }
  for (const Pool& whole : census_.pools) {
    std::map<std::pair<std::string, std::string>, Pool> parts;
    for (const auto& name : whole.hosts) {
      if (!devices.contains(name)) continue;
      const std::string& domain = hosts_.at(name).domain;
      parts[extent == Extent::nvlink ? std::pair(domain, domain.empty() ? name : "")
                                     : std::pair<std::string, std::string>()]
          .hosts.push_back(name);
    }
    for (auto& [place, pool] : parts) {
      pool.group_size = std::min(whole.group_size, pool.hosts.size());
      pools.push_back(std::move(pool));
    }
  }
  return pools;
}

// The hosts of an NVLink domain need no other network.
bool Qualifier::applies(Extent extent, const Pool& pool, const std::vector<int>& devices) const {
  if (extent == Extent::nvlink) return pool.group_size > 1 || devices.size() > 1;
  if (extent == Extent::fabric) return hosts_.size() > 1;
  if (extent != Extent::adapters) return true;
  return std::ranges::any_of(pool.hosts, [&](const std::string& name) {
    const Host& host = hosts_.at(name);
    return host.was_to_have_partners && (host.domain.empty() || !host.report.active_ports.empty());
  });
}

void Qualifier::skip_for_want_of_a_partner(const std::string& name, std::size_t stage) {
  Host& host = hosts_.at(name);
  host.stages_tried.insert(stage);
  states_[stage].skipped.insert(name);
  if (host.skip) return;
  host.skip = {.reason_code = "incomplete",
               .reason = "no sound host was left to test its adapters with",
               .next_step = "Qualify it again beside a sound host."};
}

Qualifier::Lineup Qualifier::line_up(std::size_t stage, const std::set<std::string>& wave) {
  const Extent extent = stages_.at(stage).extent;
  std::map<std::string, std::vector<int>> devices;
  for (const auto& name : wave) {
    if (auto ids = devices_for(hosts_.at(name), stage, extent); !ids.empty()) devices[name] = std::move(ids);
  }

  Lineup lineup;
  for (Pool& pool : pools_for(extent, devices)) {
    std::erase_if(pool.hosts, [&, whole = pool](const std::string& name) {
      if (applies(extent, whole, devices[name])) return false;
      for (const int id : devices[name]) hosts_.at(name).devices[id].stages_done.insert(stage);
      states_[stage].exempt.insert(name);
      return true;
    });
    if (catalogue::crosses_network(extent) && pool.hosts.size() == 1) {
      skip_for_want_of_a_partner(pool.hosts.front(), stage);
      continue;
    }
    for (const auto& name : pool.hosts) {
      Host& host = hosts_.at(name);
      host.stages_tried.insert(stage);
      lineup.hosts.push_back(
          devices[name].size() == host.devices.size() ? host.choice : HostChoice{name, devices[name], true});
    }
    if (!pool.hosts.empty()) lineup.pools.push_back(std::move(pool));
  }
  return lineup;
}

void Qualifier::note_run(const Report& run) {
  coverage_.add(run);
  const bool was_stopped = std::ranges::any_of(run.hosts, [](const HostReport& host) {
    return std::ranges::any_of(host.devices, [](const DeviceReport& device) {
      return !device.status || (device.status == Status::Skip && !device.suspect);
    });
  });
  for (const auto& host : run.hosts) {
    latest_runs_[{run.run.id, host.name}] = host;
    if (was_stopped && host.status == Status::Fail) cut_short_.insert(host.name);
  }
}

void Qualifier::take_finding(const Finding& finding, bool run_completed, StageState& state) {
  if (finding.code == FaultCode::threshold_unused) {
    unused_threshold_ = finding;
    state.has_unused_threshold = true;
    return;
  }
  const bool is_new =
      std::ranges::none_of(findings_, [&](const Finding& earlier) { return repeats(earlier, finding); });
  if (is_new) {
    std::erase_if(findings_, [&](const Finding& earlier) { return repeats(finding, earlier); });
    findings_.push_back(finding);
  }
  if (finding.severity != Severity::error) return;

  state.found_errors |= is_new;
  const bool breaks = row_of(finding.code).sign == FaultSign::event || finding.code == FaultCode::gpu_lost ||
                      finding.code == FaultCode::fabric_not_ready;
  for (const auto& name : finding.hosts) {
    Host& host = hosts_.at(name);
    host.is_in_doubt = true;
    host.is_behind_a_fault |= finding.is_among_switches();
    if (is_new) state.failed.insert(name);
    for (auto& [id, device] : host.devices) {
      if (!finding.convicts() || !breaks ||
          (!finding.devices.empty() && std::ranges::count(finding.devices, device_name(name, id)) == 0))
        continue;
      (finding.code == FaultCode::wrong_data && run_completed ? device.corrupts : device.is_broken) = true;
    }
  }
}

void Qualifier::take_verdict(std::size_t stage, const HostChoice& choice,
                             const rendering::SweepHost& verdict) {
  Host& host = hosts_.at(choice.name);
  const auto found = latest_runs_.find({verdict.run, choice.name});
  const HostReport tested = found == latest_runs_.end() ? HostReport{} : found->second;
  host.attempts += verdict.attempts;
  if (!host.has_failed && !verdict.run.empty()) host.run = verdict.run;
  host.has_failed |= states_[stage].failed.contains(choice.name) && verdict.status == Status::Fail;
  if (!tested.libraries.empty())
    std::tie(host.report.libraries, host.report.rack) = std::tie(tested.libraries, tested.rack);
  if (verdict.status == Status::Skip) {
    if (!host.skip) host.skip = verdict;
    host.is_out = verdict.reason_code == "unreachable" || verdict.reason_code == "busy" ||
                  verdict.reason_code == "inventory";
  }
  (verdict.status == Status::Skip ? states_[stage].skipped : states_[stage].passed).insert(choice.name);

  bool has_newly_broken = false;
  bool has_left = false;
  for (auto& [id, device] : host.devices) {
    if (!choice.devices.empty() && std::ranges::count(choice.devices, id) == 0) continue;
    const auto own =
        std::ranges::find(tested.devices, id, [](const DeviceReport& one) { return one.info.id; });
    const bool has_passed =
        verdict.status == Status::Pass || (own != tested.devices.end() && own->status == Status::Pass &&
                                           (verdict.status == Status::Fail || tested.status == Status::Skip));
    const bool was_cut_short = own != tested.devices.end() && own->status == Status::Skip && !own->suspect;
    if (has_passed) device.stages_done.insert(stage);
    if (!has_passed && device.why_not.empty())
      device.why_not =
          fmt::format("in {}: {}", stages_[stage].name, was_cut_short ? own->reason : verdict.reason);
    has_newly_broken |= device.is_broken;
    has_left |= was_cut_short && !device.is_broken;
  }
  if (!has_newly_broken || !has_left) return;
  host.stages_tried.erase(stage);
  for (auto& [id, device] : host.devices) device.why_not.clear();
}

void Qualifier::record(std::size_t stage, const Lineup& lineup, const rendering::SweepReport& outcome) {
  for (const auto& finding : outcome.findings) {
    const bool completed = std::ranges::none_of(
        finding.hosts, [&](const std::string& host) { return cut_short_.contains(host); });
    take_finding(finding, completed, states_.at(stage));
  }
  std::map<std::string, const rendering::SweepHost*> verdicts;
  for (const auto& verdict : outcome.hosts) verdicts[verdict.hostname] = &verdict;
  for (const auto& choice : lineup.hosts) take_verdict(stage, choice, *verdicts.at(choice.name));
  latest_runs_.clear();
  cut_short_.clear();
}

}  // namespace mndiag::sweep
