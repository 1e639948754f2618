#include "results/model/xid.hpp"

#include <fmt/format.h>

#include <map>

#include "results/model/text.hpp"

namespace mndiag {

const XidInfo* find_xid(int code) {
  static const std::map<int, XidInfo> catalogue = [] {
    constexpr std::string_view table =
#include "xid.tsv.inc"
        ;
    std::map<int, XidInfo> rows;
    for (const auto line : split(table, '\n')) {
      const auto cells = split(line, '\t');
      if (const auto number = parse_integer(cells.front())) {
        rows[static_cast<int>(*number)] = {static_cast<int>(*number), cells.at(1), cells.at(2), cells.at(3)};
      }
    }
    return rows;
  }();
  const auto found = catalogue.find(code);
  return found == catalogue.end() ? nullptr : &found->second;
}

XidWeight xid_weight(int code) {
  constexpr int contained_memory_fault = 94;
  const XidInfo* info = find_xid(code);
  if (info == nullptr || info->action == "IGNORE") return XidWeight::note;
  if (code == contained_memory_fault) return XidWeight::may_be_shared;
  if (info->category == "nvlink") return XidWeight::either_end;
  const bool hardware =
      info->category == "gpu" || info->category == "memory" || info->category == "pcie-host";
  return hardware ? XidWeight::device : XidWeight::note;
}

std::string describe_xid(int code) {
  const XidInfo* info = find_xid(code);
  return info != nullptr ? fmt::format("Xid {} ({})", code, info->meaning) : fmt::format("Xid {}", code);
}

}  // namespace mndiag
