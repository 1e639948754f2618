#include "results/sweep/census.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "results/checks/checks.hpp"
#include "results/model/racks.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag::sweep {
namespace {

constexpr std::size_t default_group_size = 8;

std::string first_known(const Inventory& inventory, std::string DeviceInfo::*trait) {
  const auto found =
      std::ranges::find_if(inventory.devices, [&](const auto& device) { return !(device.*trait).empty(); });
  return found == inventory.devices.end() ? "" : (*found).*trait;
}

// A fleet may have several GPU models, each with its own count. A host that is the only one of its model
// stays with the largest class, where it is the odd one.
std::vector<std::vector<checks::SurveyedHost>> model_classes(
    const std::vector<checks::SurveyedHost>& surveyed, const checks::Expectations& expect) {
  std::map<std::string, std::vector<checks::SurveyedHost>> by_model;
  const bool all_alike = expect.allow_mixed || expect.backend == Backend::cpu;
  for (const auto& host : surveyed)
    by_model[all_alike ? "" : first_known(host.inventory, &DeviceInfo::model)].push_back(host);
  std::vector<std::vector<checks::SurveyedHost>> classes;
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

// A host that cannot run, being busy or short of a GPU, still fails for what its inventory shows.
std::map<std::string, rendering::SweepHost> fail_for_defects(
    const std::vector<checks::SurveyedHost>& surveyed, const std::set<std::string>& cannot_run,
    const Criteria& criteria, std::vector<Finding>& findings) {
  std::vector<HostFacts> facts;
  std::map<std::string, const Inventory*> inventories;
  for (const auto& [choice, inventory] : surveyed) {
    facts.push_back({.name = choice.name,
                     .in_job = cannot_run.contains(choice.name),
                     .chosen = choice.devices,
                     .inventory = inventory});
    inventories[choice.name] = &inventory;
  }
  std::map<std::string, rendering::SweepHost> failed;
  for (auto& found : checks::check_hosts(facts, criteria.models).findings) {
    Finding& finding = findings.emplace_back(criteria.weighed(std::move(found)));
    for (const auto& device : finding.devices) {
      const std::string& serial =
          std::ranges::find(inventories.at(host_of(device))->devices, id_of(device), &DeviceInfo::id)->serial;
      if (finding.scope == Scope::device && !serial.empty()) finding.serial_numbers[device] = serial;
    }
    if (!finding.convicts()) continue;
    const std::string& host = finding.hosts.front();
    rendering::SweepHost verdict = verdict_from(finding, Status::Fail, "");
    verdict.hostname = host;
    for (auto& gpu : verdict.lost_gpus)
      gpu.uuid = std::ranges::find(inventories.at(host)->devices, gpu.id, &DeviceInfo::id)->uuid;
    const auto [first, is_new] = failed.try_emplace(host, verdict);
    if (is_new || verdict.lost_gpus.empty()) continue;
    verdict.lost_gpus.insert(verdict.lost_gpus.begin(), first->second.lost_gpus.begin(),
                             first->second.lost_gpus.end());
    first->second = std::move(verdict);
  }
  return failed;
}

void note_unknown_racks(const Grouping& request, Plan fit, Census& census) {
  auto unknown = assign_racks(fit, request.racks);
  std::erase_if(unknown, [&](const std::string& host) { return !rack_of(request.leaves, host).empty(); });
  if (request.group_by != GroupBy::rack || unknown.empty()) return;
  if (unknown.size() == fit.hosts.size()) {
    throw_usage("--group-by rack needs the hosts' racks, and none is known",
                "Give them with --racks FILE, with the hosts spelled as in the host list.");
  }
  census.notices.push_back(fmt::format(
      "These hosts' racks are unknown, so they were grouped with each other: {}.", fold_host_names(unknown)));
}

}  // namespace

rendering::SweepHost set_aside_for(const Problem& problem) {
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

rendering::SweepHost verdict_from(const Finding& finding, Status status, const std::string& run) {
  const bool fails = status == Status::Fail;
  const bool is_lost = finding.code == FaultCode::gpu_lost && !finding.xid;
  rendering::SweepHost verdict{.status = status,
                               .suspect = !fails,
                               .reason_code = !fails    ? "suspect"
                                              : is_lost ? "lost_gpu"
                                                        : std::string(name_of(finding.kind)),
                               .reason = finding.message,
                               .next_step = finding.next_step,
                               .run = run,
                               .code = finding.code};
  if (fails && is_lost) {
    for (const auto& device : finding.devices) verdict.lost_gpus.push_back({id_of(device)});
  }
  return verdict;
}

std::vector<Pool> pools_of(const Grouping& request, Plan plan) {
  assign_racks(plan, request.racks);
  const Dictionary domains = domains_by_host(plan);
  std::map<std::string, Pool> by_place;
  for (const auto& host : plan.hosts) {
    const bool is_by_leaf = request.group_by == GroupBy::leaf ||
                            (request.group_by == GroupBy::domain && domains.at(host.name).empty()) ||
                            (request.group_by == GroupBy::rack && host.rack.empty());
    const std::string place = is_by_leaf                            ? rack_of(request.leaves, host.name)
                              : request.group_by == GroupBy::domain ? domains.at(host.name)
                              : request.group_by == GroupBy::rack   ? host.rack
                                                                    : "";
    by_place[place].hosts.push_back(host.name);
  }
  std::vector<Pool> pools;
  for (auto& [place, pool] : by_place) {
    const std::size_t natural = place.empty() ? default_group_size : pool.hosts.size();
    const std::size_t wanted = request.group_size > 0 ? request.group_size : natural;
    pool.group_size = std::min({pool.hosts.size(), wanted, request.most_hosts});
    pools.push_back(std::move(pool));
  }
  return pools;
}

Census take_census(const Grouping& request, const std::vector<checks::SurveyedHost>& surveyed,
                   std::vector<Problem> problems) {
  Census census;
  std::set<std::string> unfit;
  Plan all_fit;
  for (const auto& alike : model_classes(surveyed, request.expect)) {
    checks::Fitness fitness = checks::assess_fitness(alike, request.expect);
    std::ranges::stable_sort(fitness.problems, {}, &Problem::stage);
    std::set<std::string> cannot_run;
    for (const auto& problem : fitness.problems) cannot_run.insert(problem.host);
    for (auto& [host, verdict] : fail_for_defects(alike, cannot_run, request.criteria, census.findings)) {
      census.set_aside.push_back(std::move(verdict));
      unfit.insert(host);
    }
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
  const auto is_at_limit = [&](const Pool& pool) {
    return pool.group_size == request.most_hosts && pool.hosts.size() > pool.group_size;
  };
  if (std::ranges::any_of(census.pools, is_at_limit)) {
    census.notices.push_back(fmt::format(
        "A group has at most {} node(s), as --max-nodes allows. The links between groups are not tested.",
        request.most_hosts));
  }
  return census;
}

}  // namespace mndiag::sweep
