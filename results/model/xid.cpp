#include "results/model/xid.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "results/model/text.hpp"

namespace mndiag {
namespace {

constexpr int fallen_off_the_bus = 79;
constexpr int contained_memory_fault = 94;

XidWeight weight_of(const XidRow& row) {
  if (row.category == "application") return XidWeight::application;
  if (row.catalog_action == "IGNORE" || row.category == "follow-on" || row.category == "informational")
    return XidWeight::note;
  if (row.xid == contained_memory_fault) return XidWeight::may_be_shared;
  return row.category == "nvlink" ? XidWeight::either_end : XidWeight::device;
}

Remedy remedy_of(const XidRow& row) {
  static const std::map<std::string_view, Remedy> by_action{{"IGNORE", Remedy::none},
                                                            {"RESTART_APP", Remedy::restart_job},
                                                            {"RESTART_BM", Remedy::reboot},
                                                            {"RESTART_VM", Remedy::reboot},
                                                            {"UPDATE_SWFW", Remedy::reboot},
                                                            {"CONTACT_SUPPORT", Remedy::replace},
                                                            {"CHECK_MECHANICALS", Remedy::inspect}};
  if (row.weight == XidWeight::note) return Remedy::none;
  const auto found = by_action.find(row.catalog_action);
  return found != by_action.end() ? found->second : Remedy::reset_gpu;
}

}  // namespace

const std::vector<XidRow>& xid_table() {
  static const std::vector<XidRow> table = [] {
    constexpr std::string_view catalogue =
#include "xid.tsv.inc"
        ;
    std::vector<XidRow> rows;
    for (const auto line : split(catalogue, '\n')) {
      const auto cells = split(line, '\t');
      const auto xid = parse_integer(cells.front());
      if (!xid) continue;
      XidRow& row =
          rows.emplace_back(XidRow{.xid = static_cast<int>(*xid),
                                   .code = xid == fallen_off_the_bus ? FaultCode::gpu_lost : FaultCode::xid,
                                   .part = cells.at(1) == "nvlink" ? FaultPart::nvlink : FaultPart::gpu,
                                   .category = cells.at(1),
                                   .catalog_action = cells.at(2) == "-" ? "" : cells.at(2),
                                   .meaning = cells.at(3)});
      row.weight = weight_of(row);
      row.remedy = remedy_of(row);
    }
    return rows;
  }();
  return table;
}

XidRow xid_row(int xid) {
  const auto found = std::ranges::find(xid_table(), xid, &XidRow::xid);
  return found != xid_table().end() ? *found : XidRow{.xid = xid};
}

std::string describe_xid(int xid) {
  const std::string_view meaning = xid_row(xid).meaning;
  return meaning.empty() ? fmt::format("Xid {}", xid) : fmt::format("Xid {} ({})", xid, meaning);
}

}  // namespace mndiag
