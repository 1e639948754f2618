#include "results/rendering/fault_list.hpp"

#include <fmt/format.h>

#include "results/model/finding.hpp"
#include "results/model/xid.hpp"
#include "results/rendering/document.hpp"

namespace mndiag::rendering {

Json fault_list_document() {
  Json document = document_header("list");
  for (const auto& row : fault_table()) {
    document["faults"].push_back({{"code", name_of(row.code)},
                                  {"part", name_of(row.part)},
                                  {"severity", name_of(row.severity)},
                                  {"remedy", to_json_value(row.remedy)},
                                  {"kind", name_of(row.kind)},
                                  {"meaning", row.meaning},
                                  {"next_step", row.next_step.empty() ? Json() : Json(row.next_step)}});
  }
  for (const auto& row : xid_table()) {
    document["xids"].push_back({{"xid", row.xid},
                                {"code", name_of(row.code)},
                                {"part", name_of(row.part)},
                                {"severity", name_of(row.severity())},
                                {"remedy", name_of(row.remedy)},
                                {"meaning", row.meaning},
                                {"next_step", advice_for(finding_of_xid(row.xid))}});
  }
  return document;
}

std::string fault_list_text(const Style& style) {
  const auto row_of_texts = [](const auto&... texts) { return Row{std::string(texts)...}; };
  std::vector<Row> faults{{"Code", "Part", "Default", "Remedy", "When"}};
  for (const auto& row : fault_table())
    faults.push_back(row_of_texts(name_of(row.code), name_of(row.part), name_of(row.severity),
                                  remedy_text(row), row.meaning));
  std::vector<Row> xids{{"Xid", "Code", "Part", "Default", "Remedy", "Meaning"}};
  for (const auto& row : xid_table()) {
    xids.push_back(row_of_texts(std::to_string(row.xid), name_of(row.code), name_of(row.part),
                                name_of(row.severity()), name_of(row.remedy), row.meaning));
  }
  return columns(faults, style) + "\n" + columns(xids, style) +
         "\n--tolerate and --fail-on change a default. 'man mndiag-faults' says what to do about each.\n";
}

}  // namespace mndiag::rendering
