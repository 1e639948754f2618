#include "orchestrator/operations/sweep/census.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "results/model/racks.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/verdicts/lost_gpu.hpp"

namespace mndiag {
namespace {

constexpr std::size_t default_group_size = 8;

std::string first_known(const Inventory& inventory, std::string DeviceInfo::*trait) {
  const auto found =
      std::ranges::find_if(inventory.devices, [&](const auto& device) { return !(device.*trait).empty(); });
  return found == inventory.devices.end() ? "" : (*found).*trait;
}

// A fleet may have several GPU models, each with its own count. A host that is the only one of its model
// stays with the largest class, where it is the odd one.
std::vector<std::vector<SurveyedHost>> model_classes(const std::vector<SurveyedHost>& surveyed,
                                                     const Expectations& expect) {
  std::map<std::string, std::vector<SurveyedHost>> by_model;
  const bool all_alike = expect.allow_mixed || expect.backend == Backend::cpu;
  for (const auto& host : surveyed)
    by_model[all_alike ? "" : first_known(host.inventory, &DeviceInfo::model)].push_back(host);
  std::vector<std::vector<SurveyedHost>> classes;
  for (auto& [model, hosts] : by_model) classes.push_back(std::move(hosts));
  std::ranges::stable_sort(classes, std::greater(), [](const auto& hosts) { return hosts.size(); });
  for (; classes.size() > 1 && classes.back().size() == 1; classes.pop_back())
    classes.front().push_back(std::move(classes.back().front()));
  return classes;
}

// A host goes with most of its chassis, so that one that has dropped out of their domain meets them and shows
// it.
Dictionary domains_by_host(const Plan& plan) {
  std::map<std::string, std::map<std::string, int>> votes;
  for (const auto& host : plan.hosts) {
    const std::string chassis = first_known(host.inventory, &DeviceInfo::chassis);
    const std::string domain = first_known(host.inventory, &DeviceInfo::fabric_domain);
    if (!chassis.empty() && !domain.empty()) ++votes[chassis][domain];
  }
  Dictionary domains;
  for (const auto& host : plan.hosts) {
    const auto& tally = votes[first_known(host.inventory, &DeviceInfo::chassis)];
    domains[host.name] =
        tally.empty()
            ? first_known(host.inventory, &DeviceInfo::fabric_domain)
            : std::ranges::max_element(tally, {}, [](const auto& vote) { return vote.second; })->first;
  }
  return domains;
}

void note_unknown_racks(const SweepRequest& request, Plan fit, Census& census) {
  const auto unknown = assign_racks(fit, request.run.racks);
  if (request.group_by != GroupBy::rack || unknown.empty()) return;
  if (unknown.size() == fit.hosts.size()) {
    throw_usage("--group-by rack needs the hosts' racks, and none is known",
                "Give them with --racks FILE, with the hosts spelled as in the host list.");
  }
  census.notices.push_back(fmt::format(
      "These hosts' racks are unknown, so they were grouped with each other: {}.", fold_host_names(unknown)));
}

}  // namespace

SweepHost set_aside_for(const Problem& problem) {
  static const std::map<Stage, std::string> codes{
      {Stage::connection, "unreachable"}, {Stage::authorization, "unreachable"},
      {Stage::inventory, "inventory"},    {Stage::executable, "inventory"},
      {Stage::reservation, "busy"},       {Stage::cleanup, "busy"},
      {Stage::usage, "inventory"}};
  return {.hostname = problem.host,
          .reason_code = codes.contains(problem.stage) ? codes.at(problem.stage) : "incomplete",
          .reason = problem.message,
          .next_step = problem.next_step};
}

std::optional<SweepHost> fail_for_lost_gpus(const std::string& host, const std::vector<DeviceInfo>& devices,
                                            std::vector<Finding>& findings) {
  SweepHost verdict{.hostname = host, .status = Status::Fail, .reason_code = "lost_gpu"};
  for (const auto& device : devices) {
    if (!means_gpu_is_lost(device.unreadable)) continue;
    const std::string name = device_name(host, device.id);
    const Finding& finding = findings.emplace_back(
        Finding{.hosts = {host},
                .devices = {name},
                .message = fmt::format("{}: the GPU is lost: {}", name, device.unreadable),
                .next_step = fmt::format("Drain {}, look in dmesg for an Xid, and reboot it.", host),
                .topic = Topic::xid});
    verdict.reason += (verdict.reason.empty() ? "" : "; ") + finding.message;
    verdict.next_step = finding.next_step;
    verdict.lost_gpus.push_back({device.id, device.uuid});
  }
  return verdict.lost_gpus.empty() ? std::nullopt : std::optional(verdict);
}

std::vector<Pool> pools_of(const SweepRequest& request, Plan plan) {
  assign_racks(plan, request.run.racks);
  const Dictionary domains = domains_by_host(plan);
  std::map<std::string, Pool> by_place;
  for (const auto& host : plan.hosts) {
    const std::string place = request.group_by == GroupBy::domain ? domains.at(host.name)
                              : request.group_by == GroupBy::rack ? host.rack
                                                                  : "";
    by_place[place].hosts.push_back(host.name);
  }
  std::vector<Pool> pools;
  for (auto& [place, pool] : by_place) {
    const std::size_t natural = place.empty() ? default_group_size : pool.hosts.size();
    pool.group_size = std::min(pool.hosts.size(), request.group_size > 0 ? request.group_size : natural);
    pools.push_back(std::move(pool));
  }
  return pools;
}

Census take_census(const SweepRequest& request, const std::vector<SurveyedHost>& surveyed,
                   std::vector<Problem> problems) {
  Census census;
  std::set<std::string> unfit;
  Plan all_fit;
  for (const auto& alike : model_classes(surveyed, request.run.expect)) {
    Fitness fitness = assess_fitness(alike, request.run.expect);
    for (const auto& host : fitness.hosts) {
      const auto verdict = fail_for_lost_gpus(host.name, host.inventory.devices, census.findings);
      if (!verdict) continue;
      census.set_aside.push_back(*verdict);
      unfit.insert(host.name);
    }
    std::ranges::stable_sort(fitness.problems, {}, &Problem::stage);
    for (const auto& problem : fitness.problems) {
      if (unfit.insert(problem.host).second) problems.push_back(problem);
    }
    std::erase_if(fitness.hosts, [&](const PlannedHost& host) { return unfit.contains(host.name); });
    std::ranges::copy(fitness.hosts, std::back_inserter(all_fit.hosts));
    std::ranges::move(fitness.notices, std::back_inserter(census.notices));
    std::ranges::move(pools_of(request, {.hosts = std::move(fitness.hosts)}),
                      std::back_inserter(census.pools));
  }
  std::ranges::transform(problems, std::back_inserter(census.set_aside), set_aside_for);
  note_unknown_racks(request, std::move(all_fit), census);
  return census;
}

}  // namespace mndiag
