// What the stages come to.
#include <fmt/format.h>

#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/sweep/qualifier.hpp"

namespace mndiag::sweep {
namespace {

std::string folded(const std::set<std::string>& hosts) {
  return fold_host_names({hosts.begin(), hosts.end()});
}

// The finding that fails the host, or else one that makes it a suspect. Null if there is none.
const Finding* cause_for(const std::string& host, const std::vector<Finding>& findings) {
  const Finding* cause = nullptr;
  for (const auto& finding : findings) {
    if (finding.severity != Severity::error || std::ranges::count(finding.hosts, host) == 0) continue;
    if (cause == nullptr || (finding.convicts() && !cause->convicts())) cause = &finding;
  }
  return cause;
}

}  // namespace

// Before the findings are entered.
HostReport Qualifier::devices_of(const Host& host, const rendering::SweepHost& untested) const {
  HostReport report = host.report;
  report.status = report.devices.empty() ? Status::Skip : Status::Pass;
  for (auto& device : report.devices) {
    const Device& state = host.devices.at(device.info.id);
    device.status = state.stages_done.size() == stages_.size() ? Status::Pass : Status::Skip;
    report.status = worst(*report.status, *device.status);
    if (device.status == Status::Pass) continue;
    device.reason = !state.why_not.empty()                           ? state.why_not
                    : host.skip && host.skip->status == Status::Skip ? host.skip->reason
                    : host.is_out ? "not tested, since its host has a fault"
                    : host.is_in_doubt
                        ? "sound in the stages that it ran; a fault kept its host out of the rest"
                        : untested.reason;
  }
  return report;
}

rendering::StageResult Qualifier::result_of(const std::string& name, const StageState& state,
                                            std::string_view why_exempt) {
  if (state.found_errors)
    return {name, Status::Fail,
            state.failed.empty() ? "see the findings" : "findings on " + folded(state.failed)};
  if (!state.skipped.empty()) return {name, Status::Skip, "no verdict on " + folded(state.skipped)};
  if (state.passed.empty())
    return {name, Status::Skip,
            state.exempt.empty() ? "no host got this far" : fmt::format("it does not apply: {}", why_exempt)};
  return {name, Status::Pass,
          count_of(state.passed.size(), "host") +
              (state.exempt.empty() ? "" : fmt::format("; not {}: {}", folded(state.exempt), why_exempt))};
}

void Qualifier::conclude(const rendering::SweepHost& untested, const Criteria& criteria,
                         rendering::SweepReport& report) const {
  Report all{.status = Status::Pass};
  for (const auto& name : order_) all.hosts.push_back(devices_of(hosts_.at(name), untested));
  for (const auto& finding : findings_) all.enter(finding);
  if (unused_threshold_ && std::ranges::all_of(states_, [](const StageState& state) {
        return state.has_unused_threshold || state.passed.empty();
      }))
    all.enter(criteria.weighed(*unused_threshold_));
  all.name_serial_numbers();

  std::vector<std::string> passed;
  for (auto& tested : all.hosts) {
    const Host& host = hosts_.at(tested.name);
    const Finding* cause = cause_for(tested.name, all.findings);
    rendering::SweepHost verdict = tested.status == Status::Pass
                                       ? rendering::SweepHost{.status = Status::Pass}
                                   : host.is_out && host.skip->status == Status::Fail ? *host.skip
                                   : cause != nullptr ? verdict_from(*cause, *tested.status, "")
                                                      : host.skip.value_or(untested);
    verdict.hostname = tested.name;
    verdict.run = host.run;
    verdict.attempts = host.attempts;
    tested.suspect = verdict.suspect;
    if (verdict.status == Status::Pass) passed.push_back(tested.name);
    report.hosts.push_back(std::move(verdict));
  }

  rendering::Qualification& qualification = report.qualification.emplace();
  qualification.level = catalogue::Parameters(catalogue::qualification, report.run.parameters).text("level");
  qualification.stages = {result_of("prerequisites", prerequisites_, ""), result_of("health", health_, "")};
  for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
    const bool is_network = catalogue::crosses_network(stages_[stage].extent);
    qualification.stages.push_back(
        result_of(stages_[stage].name, states_[stage],
                  is_network ? "it needs two hosts with a network between them" : "it needs two devices"));
  }
  qualification.covered = coverage_.of(passed, report.run);
  qualification.hosts = std::move(all.hosts);
  report.findings = std::move(all.findings);
}

}  // namespace mndiag::sweep
