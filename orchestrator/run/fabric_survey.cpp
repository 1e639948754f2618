#include "orchestrator/run/fabric_survey.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "orchestrator/run/questions.hpp"
#include "orchestrator/slurm/client.hpp"
#include "results/model/text.hpp"
#include "results/topology/comparison.hpp"
#include "results/topology/hosts.hpp"
#include "results/topology/map_files.hpp"

namespace mndiag::run {
namespace {

std::string routing_of(const RunRequest& request) {
  const auto given = request.parameters.find("fabric.routing");
  return given == request.parameters.end() ? "auto" : given->second;
}

// Whether it has each of these InfiniBand ports that its host says is up. `known` limits them to its own.
bool has_active_ports(const Topology& live, const std::vector<PlannedHost>& hosts, const Topology* known) {
  std::set<std::string> guids;
  for (const auto& node : live.nodes) guids.insert(node.guid);
  std::set<std::pair<std::string, std::string>> wanted;
  for (const auto& node : known != nullptr ? known->nodes : std::vector<FabricNode>()) {
    if (!node.aliases.empty()) wanted.emplace(node.host, node.aliases.front());
  }
  return std::ranges::all_of(hosts, [&](const PlannedHost& host) {
    return std::ranges::none_of(host.inventory.port_names, [&](const PortNames& names) {
      return !names.guid.empty() && !guids.contains(names.guid) &&
             std::ranges::count(host.inventory.active_ports, names.port) > 0 &&
             (known == nullptr || wanted.contains({host.name, names.port}));
    });
  });
}

// One host sees its whole subnet. The next is asked in case the first lacks the tools, or is cut off.
// If no answer `is_whole`, this gives the fullest.
FabricQuestion::Answer ask_the_switches(Fleet& fleet, const std::vector<PlannedHost>& hosts,
                                        FabricQuestion question,
                                        const std::function<bool(const Topology&)>& is_whole) {
  constexpr int most_asked = 3;
  for (const auto& host : hosts) {
    question.hosts.push_back(host.name);
    if (!host.inventory.hostname.empty() && host.inventory.hostname != host.name)
      question.hosts.push_back(host.inventory.hostname);
    for (const auto& names : host.inventory.port_names) question.guids.push_back(names.guid);
  }
  // One with a port down would miss that rail's subnet.
  std::vector<std::size_t> order;
  std::map<std::string, std::size_t> ports;
  for (const auto& host : hosts) ports[host.name] = host.inventory.active_ports.size();
  for (std::size_t host = 0; host < fleet.size(); ++host) {
    if (fleet.is_up(host)) order.push_back(host);
  }
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t host) { return ports[fleet.name(host)]; });
  order.resize(std::min<std::size_t>(order.size(), most_asked));

  FabricQuestion::Answer first{.gaps = {"no host was left to ask"}};
  for (const std::size_t host : order) {
    std::vector<std::optional<FabricQuestion>> questions(fleet.size());
    questions[host] = question;
    auto [value, error] = std::move(ask_hosts(fleet, questions, os::Seconds(300))[host]);
    FabricQuestion::Answer answer = std::move(value).value_or(FabricQuestion::Answer{.gaps = {error}});
    for (auto& gap : answer.gaps) gap = fmt::format("on {}, {}", fleet.name(host), printable(gap));
    answer.map.require_whole();
    if (!answer.map.empty() && is_whole(answer.map)) return answer;
    if (host == order.front() || answer.map.nodes.size() > first.map.nodes.size()) first = std::move(answer);
  }
  return first;
}

Topology map_of_slurm(std::vector<std::string> why_not) {
  try {
    if (slurm::slurm_is_configured()) {
      const std::string text = slurm::ask_slurm({"scontrol", "show", "topology"});
      if (contains(text, "Name=")) return topology::parse_slurm_topology(text);
    }
    why_not.emplace_back(slurm::slurm_is_configured() ? "Slurm has no topology" : "the head has no Slurm");
  } catch (const CannotProceed& error) {
    if (error.failure().stage == Stage::signal) throw;
    why_not.emplace_back(error.what());
  }
  throw CannotProceed(
      Stage::inventory, "--topology auto found no map: " + join(why_not, "; "),
      "Let this user run ibnetdiscover on the hosts, which needs /dev/infiniband/umad*, or give a "
      "map with --topology FILE.");
}

Topology fitted(Topology map, const RunRequest& request, const std::vector<PlannedHost>& hosts,
                std::vector<std::string>& notices) {
  if (!topology::routes_are_fixed(map, routing_of(request))) map = map.outline();
  std::vector<std::string> mismatches;
  map = topology::adapters_of_hosts(std::move(map), hosts, mismatches);
  // A group of a sweep may well be of hosts that the map lacks.
  if (!request.is_subgroup && !hosts.empty() && std::ranges::all_of(map.nodes, &FabricNode::is_switch)) {
    throw_usage(
        "the network's map has none of the hosts. " + join(mismatches, " "),
        "Spell the hosts as the map does. In ibnetdiscover's, rdma-ndd gives adapters their hosts' names.");
  }
  std::ranges::move(mismatches, std::back_inserter(notices));
  return map;
}

void note_gaps(const std::vector<std::string>& gaps, std::string_view what,
               std::vector<std::string>& notices) {
  if (!gaps.empty())
    notices.push_back(fmt::format("The switches' ports were {}: {}.", what, join(gaps, "; ")));
}

Topology discover(Fleet* fleet, const RunRequest& request, const std::vector<PlannedHost>& hosts,
                  bool counters, std::vector<std::string>& notices) {
  const auto is_whole = [&](const Topology& live) { return has_active_ports(live, hosts, nullptr); };
  auto answer =
      fleet != nullptr
          ? ask_the_switches(*fleet, hosts, {.routing = routing_of(request), .counters = counters}, is_whole)
          : FabricQuestion::Answer{};
  if (!answer.map.empty()) {
    note_gaps(answer.gaps, "checked only in part", notices);
    Topology live = fitted(std::move(answer.map), request, hosts, notices);
    topology::add_dead_adapters(live, hosts);
    return live;
  }
  Topology map = fitted(map_of_slurm(answer.gaps), request, hosts, notices);
  notices.push_back(fmt::format("The network's map is Slurm's{}{}.", answer.gaps.empty() ? "" : ", since ",
                                join(answer.gaps, "; ")));
  return map;
}

// Empty if the switches cannot be asked, or are not those of the map.
std::optional<Topology> with_live_readings(Fleet& fleet, const RunRequest& request, const Plan& plan,
                                           const Topology& saved, std::vector<std::string>& notices) {
  const bool is_infiniband = saved.source == MapSource::ibnetdiscover;
  const bool may_be_infiniband =
      saved.source == MapSource::cable_list && std::ranges::none_of(saved.cables, &Cable::is_trunk);
  if (!is_infiniband && !may_be_infiniband) return std::nullopt;
  const auto is_whole = [&](const Topology& live) { return has_active_ports(live, plan.hosts, &saved); };
  auto answer =
      ask_the_switches(fleet, plan.hosts, {.routing = routing_of(request), .counters = true}, is_whole);
  if (!answer.map.empty() && !is_whole(answer.map)) {
    answer.gaps.emplace_back("no host that was asked sees all the ports that are up");
    answer.map = {};
  }
  if (answer.map.empty()) {
    const auto has_infiniband = [](const PlannedHost& host) {
      return std::ranges::any_of(host.inventory.port_names,
                                 [](const PortNames& names) { return !names.guid.empty(); });
    };
    if (is_infiniband || std::ranges::any_of(plan.hosts, has_infiniband))
      note_gaps(answer.gaps, "not checked", notices);
    return std::nullopt;
  }
  std::vector<std::string> said_already;
  if (auto live = topology::compare_with_saved(
          topology::adapters_of_hosts(std::move(answer.map), plan.hosts, said_already), saved)) {
    note_gaps(answer.gaps, "checked only in part", notices);
    return topology::between_adapters(*live);
  }
  note_gaps({"the hosts' InfiniBand fabric has other switches than the map"}, "not checked", notices);
  return std::nullopt;
}

}  // namespace

Topology map_for(Fleet* fleet, const RunRequest& request, const std::vector<PlannedHost>& hosts,
                 std::vector<std::string>& notices) {
  if (request.discovers_topology) return discover(fleet, request, hosts, false, notices);
  return request.topology.empty() ? Topology{} : fitted(request.topology, request, hosts, notices);
}

Topology survey_fabric(Fleet& fleet, const RunRequest& request, const Plan& plan,
                       std::vector<std::string>& notices) {
  if (request.discovers_topology)
    return topology::between_adapters(discover(&fleet, request, plan.hosts, true, notices));
  Topology given = request.topology.empty() ? topology::map_of_racks(request.racks) : request.topology;
  Topology saved = topology::between_adapters(fitted(std::move(given), request, plan.hosts, notices));
  if (auto live = with_live_readings(fleet, request, plan, saved, notices)) return std::move(*live);
  // What a sweep has discovered is only a saved map by now.
  saved.is_live = false;
  for (Cable& cable : saved.cables) cable.reading.reset();
  return saved;
}

void survey_fabric_again(Fleet& fleet, Plan& plan, std::vector<std::string>& notices) {
  Topology& map = plan.topology;
  const auto is_whole = [&](const Topology& later) {
    return std::ranges::count(topology::nodes_in_view(map, later), false) == 0;
  };
  auto answer = ask_the_switches(fleet, plan.hosts, {.routing = "adaptive", .counters = true}, is_whole);
  if (!answer.map.empty()) topology::note_later_reading(map, answer.map);
  const auto unread = std::ranges::count_if(map.cables, [](const Cable& cable) {
    return cable.reading && (cable.reading->from.is_unread || cable.reading->to.is_unread);
  });
  if (unread > 0)
    answer.gaps.push_back(fmt::format("the counters of {} could not be read", count_of(unread, "cable")));
  note_gaps(answer.gaps, "not checked in full after the load", notices);
}

}  // namespace mndiag::run
