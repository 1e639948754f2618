#include "results/model/racks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/failure.hpp"
#include "results/model/host_list.hpp"
#include "results/model/text.hpp"
#include "results/model/text_file.hpp"

namespace mndiag {
namespace {

constexpr std::string_view cell_separators = " \t,;=:|";

std::string_view bare_cell(std::string_view cell) {
  const std::string edges = std::string(cell_separators) + "\"'";
  const std::size_t first = cell.find_first_not_of(edges);
  return first == std::string_view::npos ? "" : cell.substr(first, cell.find_last_not_of(edges) - first + 1);
}

// The host ends at the first separator outside brackets. The rack is the rest, and may have spaces.
std::pair<std::string_view, std::string_view> host_and_rack(std::string_view line) {
  line = bare_cell(line);
  std::size_t end = 0;
  for (bool inside = false; end < line.size() && (inside || !contains(cell_separators, line.substr(end, 1)));
       ++end) {
    if (line[end] == '[' || line[end] == ']') inside = line[end] == '[';
  }
  return {bare_cell(line.substr(0, end)), bare_cell(line.substr(end))};
}

bool is_heading(std::string_view host, std::string_view rack) {
  const std::string first = lower_case(host);
  const bool names_hosts =
      first == "host" || first == "hostname" || first == "node" || first == "nodename" || first == "name";
  return (names_hosts && lower_case(rack).starts_with("rack") &&
          rack.find_first_of("0123456789") == std::string_view::npos) ||
         first == "sep";
}

}  // namespace

Dictionary read_rack_file(const std::string& path) {
  Dictionary racks;
  Dictionary spellings;  // "R1" and "r1" are one rack.
  for (const auto& line : content_lines(read_user_file(path, "rack file"))) {
    const auto [host, rack] = host_and_rack(line.text);
    if (host.empty() || (racks.empty() && is_heading(host, rack))) continue;
    try {
      if (rack.empty() || rack.find_first_of("\t,;|") != std::string_view::npos) {
        throw_usage(fmt::format("{} is not one host and one rack", quote(line.text)));
      }
      const std::string& name = spellings.try_emplace(lower_case(rack), rack).first->second;
      for (const auto& choice : parse_host_list(host).hosts) {
        const std::string& known = racks.try_emplace(lower_case(choice.name), name).first->second;
        if (known != name)
          throw_usage(fmt::format("{} is in both {} and {}", choice.name, quote(known), quote(name)));
      }
    } catch (const CannotProceed& error) {
      throw_usage(fmt::format("{}, line {}: {}", printable(path), line.number, error.what()),
                  "Write a host and its rack on each line, as in 'node01 rack1'.");
    }
  }
  if (racks.empty()) throw_usage(fmt::format("the rack file {} names no host", quote(path)));
  return racks;
}

std::vector<std::string> assign_racks(Plan& plan, const Dictionary& racks) {
  std::vector<std::string> unknown;
  for (auto& host : plan.hosts) {
    const auto listed = racks.find(lower_case(host.name));
    host.rack = listed != racks.end()            ? listed->second
                : host.inventory.devices.empty() ? ""
                                                 : host.inventory.devices.front().chassis;
    if (host.rack.empty()) unknown.push_back(host.name);
  }
  return unknown;
}

}  // namespace mndiag
