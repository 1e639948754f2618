#include "results/triage/layer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag::triage {
namespace {

void add_once(std::vector<std::string>& list, const std::string& item) {
  if (std::find(list.rbegin(), list.rend(), item) == list.rend()) list.push_back(item);
}

std::string said_of(const std::vector<std::string>& hosts, const std::string& text) {
  return hosts.empty() ? text : fmt::format("{}: {}", fold_host_names(hosts), text);
}

}  // namespace

std::string layer_name(Layer layer) {
  std::string name(name_of(layer));
  std::ranges::replace(name, '_', '-');
  return name;
}

std::vector<std::string> layer_names() {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < names_of<Layer>().size(); ++i)
    names.push_back(layer_name(static_cast<Layer>(i)));
  return names;
}

void Examination::found_on(const std::string& host, Finding finding) {
  const auto devices = std::exchange(finding.devices, {});
  const std::string key = fmt::format("{} {}", name_of(finding.severity), finding.message);
  Finding& shared = by_message_.try_emplace(key, std::move(finding)).first->second;
  add_once(shared.hosts, host);
  for (const auto& device : devices) add_once(shared.devices, device);
}

void Examination::found(const std::vector<std::string>& hosts, Finding finding) {
  adopt(criteria_.weighed(locate(std::move(finding), hosts, {}, backend_)));
}

void Examination::adopt(Finding finding) {
  const bool is_state = row_of(finding.code).sign == FaultSign::state && !finding.devices.empty();
  const auto same = std::ranges::find_if(findings_, [&](const Finding& known) {
    return known.code == finding.code &&
           (is_state ? known.devices == finding.devices : known.message == finding.message);
  });
  if (same == findings_.end()) return findings_.push_back(std::move(finding));
  if (finding.severity < same->severity) *same = std::move(finding);
}

void Examination::checked(const std::string& what) { add_once(checked_, what); }

void Examination::missed(const std::string& why, const std::string& host) {
  auto& hosts = missed_[why];
  if (!host.empty()) add_once(hosts, host);
}

std::vector<Finding> Examination::all_findings() const {
  std::vector<Finding> all;
  for (const auto& [key, finding] : by_message_)
    all.push_back(criteria_.weighed(locate(finding, finding.hosts, finding.devices, backend_)));
  all.insert(all.end(), findings_.begin(), findings_.end());
  std::ranges::stable_sort(all, {}, &Finding::severity);
  return all;
}

LayerResult Examination::conclude() const {
  LayerResult result{.name = layer_name(layer_), .checked = checked_, .findings = all_findings()};
  for (const auto& [why, hosts] : missed_) result.not_checked.push_back(said_of(hosts, why));
  const auto errors = std::ranges::count(result.findings, Severity::error, &Finding::severity);
  if (errors > 0) {
    result.status = Status::Fail;
    result.reason =
        result.findings.front().message + (errors > 1 ? fmt::format(" (and {} more)", errors - 1) : "");
  } else if (!missed_.empty()) {
    result.reason = join(result.not_checked, "; ");
    if (!checked_.empty()) result.reason += fmt::format(". No fault in the rest: {}", join(checked_, "; "));
  } else if (checked_.empty()) {
    result.applies = inapplicable_.empty();
    result.reason = result.applies ? "there was nothing to check" : inapplicable_;
  } else {
    result.status = Status::Pass;
    result.reason = join(checked_, "; ");
    if (!result.findings.empty()) result.reason += "; " + count_of(result.findings.size(), "warning");
  }
  return result;
}

Finding on_a_host(FaultCode code, std::string message, std::string next_step) {
  return finding_of(code, std::move(message), Scope::host, std::move(next_step));
}

Finding error_if(bool condition, Finding finding) {
  finding.severity = condition ? Severity::error : Severity::warning;
  return finding;
}

}  // namespace mndiag::triage
