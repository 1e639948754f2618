#include "results/topology/map_files.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "results/model/failure.hpp"
#include "results/model/regex.hpp"
#include "results/model/text.hpp"
#include "results/model/text_file.hpp"
#include "results/topology/map_builder.hpp"

namespace mndiag::topology {

namespace {

Topology parse_by_content(std::string_view text, const std::vector<std::string>& hosts) {
  static const RE2 infiniband(R"((?m)^\s*(?:Switch|Ca)\s+\d+\s+"[SH]-)", RE2::Latin1);
  static const RE2 slurm(R"((?im)^\s*(?:SwitchName|BlockName)\s*=)", RE2::Latin1);
  static const RE2 yaml(R"((?m)^- topology:)", RE2::Latin1);
  const auto has = [&](const RE2& pattern) { return RE2::PartialMatch(for_re2(text), pattern); };
  if (has(yaml))
    throw_usage("it is Slurm's topology.yaml; give the output of 'scontrol show topology' instead");
  Topology map = has(infiniband) ? parse_infiniband(text)
                 : has(slurm)    ? parse_slurm_topology(text)
                                 : parse_cable_list(text, hosts);
  if (map.cables.empty()) throw_usage("it has no cable");
  return map;
}

}  // namespace

MapFile read_map_file(const std::string& path) {
  return {path, read_user_file(path, "network's map", most_map_bytes)};
}

Topology parse_map(const MapFile& file, const std::vector<std::string>& hosts) {
  try {
    return parse_by_content(file.text, hosts);
  } catch (const CannotProceed& error) {
    throw_usage(
        fmt::format("the map {} cannot be used: {}", quote(file.path), error.what()),
        "Give the output of ibnetdiscover, Slurm's topology.conf, or a cable list with a heading such as "
        "'device,port,peer,peer port,speed'. See 'man mndiag-fabric'.");
  }
}

Topology map_of_racks(const Dictionary& racks) {
  MapBuilder builder(MapSource::racks);
  const int core = builder.add_node({.name = "the network between racks"});
  for (const auto& [host, name] : racks) {
    const std::size_t known = builder.map.nodes.size();
    const int rack = builder.switch_named(name);
    if (builder.map.nodes.size() > known) builder.add_cable({.from = rack, .to = core, .is_trunk = true});
    builder.add_cable({builder.adapter_of(host, ""), rack});
  }
  return std::move(builder.map);
}

double gigabits_of(std::string_view rate) {
  static const RE2 by_lanes(R"((?:(\d{1,2}) ?x ?)?([sdqfehnx]dr(?:10)?))", RE2::Latin1);
  static const RE2 by_number(R"((\d+(?:[.,]\d+)?) ?([mgt]?)(?:b|be|bps|bits?|(?:b|bit)/s(?:ec)?|e)?(?: .*)?)",
                             RE2::Latin1);
  // Of data, in each lane.
  static const std::map<std::string, double> lanes{{"sdr", 2},    {"ddr", 4},    {"qdr", 8},
                                                   {"fdr10", 10}, {"fdr", 13.6}, {"edr", 25},
                                                   {"hdr", 50},   {"ndr", 100},  {"xdr", 200}};
  std::string text = lower_case(trim(rate));
  if (text.size() > 3 && text.find("dr") == 1 && text[3] != '1') text.erase(0, 3);  // As HDR200.
  std::string number;
  std::string unit;
  if (RE2::FullMatch(text = std::string(trim(text)), by_lanes, &number, &unit))
    return parse_real(number).value_or(4) * (lanes.contains(unit) ? lanes.at(unit) : 0);
  if (!RE2::FullMatch(text, by_number, &number, &unit)) return 0;
  std::ranges::replace(number, ',', '.');
  const double value = parse_real(number).value_or(0);
  constexpr double fastest_port = 3200;  // A larger bare number is in Mb/s, as ethtool gives it.
  return unit == "t"                                             ? value * 1000
         : unit == "m" || (unit.empty() && value > fastest_port) ? value / 1000
                                                                 : value;
}

// Switches of EDR and later may route adaptively, which infiniband-diags cannot see.
bool routes_are_fixed(const Topology& map, std::string_view routing) {
  if (routing != "auto") return routing == "fixed";
  return map.source != MapSource::ibnetdiscover || std::ranges::all_of(map.cables, [](const Cable& cable) {
           const double lane =
               gigabits_of("1" + cable.rate.substr(std::min(cable.rate.find('x'), cable.rate.size())));
           return contains(cable.rate, "x") && lane > 0 && lane < gigabits_of("1xEDR");
         });
}

}  // namespace mndiag::topology
