// The files in which sites keep their network's map. Each reader throws a usage failure that names the line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "results/model/topology.hpp"
#include "results/model/vocabulary.hpp"

namespace mndiag::topology {

inline constexpr std::size_t most_map_bytes = std::size_t{128} << 20U;
inline constexpr std::size_t most_cables = 400'000;

struct MapFile {
  std::string path;
  std::string text;
};
MapFile read_map_file(const std::string& path);

// Tells the format by the content. A cable list does not say which devices are hosts, so `hosts` are some.
Topology parse_map(const MapFile& file, const std::vector<std::string>& hosts);

// The output of ibnetdiscover, for one subnet after another. Each may be followed by that of dump_fts,
// iblinkinfo -l and ibqueryerrors.
Topology parse_infiniband(std::string_view text);

// topology.conf, or the output of `scontrol show topology`.
Topology parse_slurm_topology(std::string_view text);

Topology parse_cable_list(std::string_view text, const std::vector<std::string>& hosts);

// Each rack is a switch, under one that joins them. `racks` is by host.
Topology map_of_racks(const Dictionary& racks);

// Of "400G", "100 Gb/s", "NDR" or "4xHDR". Zero if it is none of those.
double gigabits_of(std::string_view rate);

// Whether its forwarding tables may be taken for the paths. `routing` is auto, fixed or adaptive.
bool routes_are_fixed(const Topology& map, std::string_view routing);

}  // namespace mndiag::topology
