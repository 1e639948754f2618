#include "results/model/faults.hpp"

namespace mndiag {
namespace {

// The remedy column has one more word than Remedy.
namespace remedy_column {
using enum Remedy;
constexpr std::nullopt_t varies = std::nullopt;
}  // namespace remedy_column

}  // namespace

const std::vector<FaultRow>& fault_table() {
  static const std::vector<FaultRow> rows{
#define MNDIAG_FAULT(code, part, severity, remedy, sign, kind, topic, meaning, next_step) \
  {FaultCode::code,       FaultPart::part, Severity::severity,                            \
   remedy_column::remedy, FaultSign::sign, FindingKind::kind,                             \
   Topic::topic,          meaning,         next_step},
#include "results/model/fault_table.inc"
#undef MNDIAG_FAULT
  };
  return rows;
}

std::string_view remedy_text(const FaultRow& row) {
  if (row.remedy) return name_of(*row.remedy);
  return row.code == FaultCode::xid ? "by the Xid" : "by the part";
}

}  // namespace mndiag
