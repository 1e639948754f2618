#include "results/model/criteria.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"

namespace mndiag {
namespace {

constexpr const char* see_faults = "'mndiag list faults' shows the codes.";

std::vector<std::string> items_in(const std::vector<std::string>& lists, std::string_view option) {
  std::vector<std::string> items;
  for (const auto& list : lists) {
    const auto some = words(list, ",; \t");
    if (some.empty()) throw_usage(fmt::format("{} needs a fault's code", option), see_faults);
    std::ranges::transform(some, std::back_inserter(items), lower_case);
  }
  return items;
}

}  // namespace

bool Criteria::tolerates(FaultCode code) const { return std::ranges::count(tolerated, code) > 0; }

Severity Criteria::severity_of(FaultCode code, Severity otherwise) const {
  if (tolerates(code)) return Severity::warning;
  const bool fails =
      std::ranges::count(fail_on, code) > 0 || (fail_slow && row_of(code).sign == FaultSign::speed);
  return fails ? Severity::error : otherwise;
}

Finding Criteria::weighed(Finding finding) const {
  finding.severity = severity_of(finding.code, finding.severity);
  return finding;
}

// One for the path itself overrides one for all paths.
const MinBandwidth* Criteria::minimum_for(Path path) const {
  for (const auto wanted : {std::optional(path), std::optional<Path>()}) {
    const auto found = std::ranges::find(min_bandwidths, wanted, &MinBandwidth::path);
    if (found != min_bandwidths.end()) return &*found;
  }
  return nullptr;
}

double Criteria::least_gb_per_s(Path path) const {
  const MinBandwidth* minimum = minimum_for(path);
  return minimum != nullptr ? minimum->gb_per_s : 0;
}

FaultCode parse_fault_code(std::string_view text, std::string_view option) {
  if (const auto code = named<FaultCode>(lower_case(trim(text)))) return *code;
  const auto& codes = names_of<FaultCode>();
  throw_usage(fmt::format("{}: there is no fault {}{}", option, quote(text),
                          suggestion(text, {codes.begin(), codes.end()})),
              see_faults);
}

void read_severities(const std::vector<std::string>& tolerate, const std::vector<std::string>& fail_on,
                     Criteria& criteria) {
  for (const auto& item : items_in(tolerate, "--tolerate"))
    criteria.tolerated.push_back(parse_fault_code(item, "--tolerate"));
  if (criteria.tolerates(FaultCode::wrong_data))
    throw_usage("--tolerate: wrong data cannot be tolerated", "Leave the device out with host=IDS.");
  for (const auto& item : items_in(fail_on, "--fail-on")) {
    if (item == "warning" || item == "warnings") {
      std::ranges::transform(fault_table(), std::back_inserter(criteria.fail_on), &FaultRow::code);
    } else if (criteria.tolerates(criteria.fail_on.emplace_back(parse_fault_code(item, "--fail-on")))) {
      throw_usage(fmt::format("{} is given to both --tolerate and --fail-on", quote(item)),
                  "Give it to one of them.");
    }
  }
}

}  // namespace mndiag
