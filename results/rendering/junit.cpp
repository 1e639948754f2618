#include "results/rendering/junit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "results/model/host_list.hpp"
#include "results/rendering/markup.hpp"
#include "results/rendering/table.hpp"

namespace mndiag::rendering {
namespace {

Markup lines_of(const std::vector<std::string>& lines) {
  Markup text;
  for (const auto& line : lines) text += Markup(line) + Markup::verbatim("\n");
  return text;
}

class TestSuite {
 public:
  explicit TestSuite(const ResultView& view) : view_(view), report_(view.report) {
    for (const auto& finding : report_.findings) {
      for (const auto* names : {&finding.hosts, &finding.devices}) {
        for (const auto& name : *names) findings_[name].push_back(&finding);
      }
      if (finding.severity == Severity::warning)
        warnings_.push_back(fmt::format("{}: {}", label_of(finding), finding.message));
    }
    if (report_.failure) add_error(*report_.failure);
    for (std::size_t host = 0; host < report_.hosts.size(); ++host) add_host(host);
    for (const auto& finding : report_.findings) {
      if (report_.status && finding.severity == Severity::error && !told_.contains(&finding))
        add_finding(finding);
    }
  }

  [[nodiscard]] Markup markup() const {
    const RunInfo& run = report_.run;
    const double seconds = std::max(0.0, epoch_seconds(run.ended) - epoch_seconds(run.started));
    const std::string name =
        fmt::format("mndiag {} {}", view_.command(),
                    view_.qualification() != nullptr ? view_.qualification()->level : run.workload);
    const Markup suite =
        block("testsuite",
              {{"name", name},
               {"tests", count("tests")},
               {"failures", count("failure")},
               {"errors", count("error")},
               {"skipped", count("skipped")},
               {"time", seconds},
               {"timestamp", run.started.substr(0, run.started.find('Z'))}},
              lines_of({""}) + properties() + cases_ + block("system-out", {}, lines_of(report_.notices)) +
                  (warnings_.empty() ? Markup() : block("system-err", {}, lines_of(warnings_))));
    return block("testsuites",
                 {{"name", "mndiag"},
                  {"tests", count("tests")},
                  {"failures", count("failure")},
                  {"errors", count("error")},
                  {"skipped", count("skipped")},
                  {"time", seconds}},
                 lines_of({""}) + suite);
  }

 private:
  [[nodiscard]] double count(const std::string& what) const {
    return counts_.contains(what) ? counts_.at(what) : 0;
  }

  [[nodiscard]] Markup properties() const {
    const RunInfo& run = report_.run;
    Dictionary values{{"id", run.id},
                      {"backend", std::string(name_of(run.backend))},
                      {"status", std::string(report_.status ? name_of(*report_.status) : "Not Run")},
                      {"drill", run.drills.empty() ? "false" : "true"}};
    if (!warnings_.empty()) values["warnings"] = std::to_string(warnings_.size());
    if (const Qualification* qualification = view_.qualification()) {
      values["covered"] = qualification->covered.text;
      for (const auto& stage : qualification->stages) values["stage." + stage.name] = name_of(stage.status);
    }
    for (const auto& [key, value] : run.labels) values["label." + key] = value;
    Markup list;
    for (const auto& [key, value] : values) list += element("property", {{"name", key}, {"value", value}});
    return block("properties", {}, list);
  }

  // `outcome` is empty for a Pass.
  void add_case(const std::string& name, const std::string& outcome, std::string_view type,
                const std::string& message, const std::vector<std::string>& details) {
    ++counts_["tests"];
    ++counts_[outcome];
    Markup content;
    if (outcome == "skipped") {
      content = element("skipped", {{"message", message}});
    } else if (!outcome.empty()) {
      content = element(outcome, {{"type", type}, {"message", message}}, lines_of(details));
    }
    if ((outcome.empty() || outcome == "skipped") && !details.empty())
      content += element("system-out", {}, lines_of(details));
    cases_ +=
        block("testcase", {{"classname", "mndiag." + report_.run.workload}, {"name", name}, {"time", 0.0}},
              content);
  }

  void add_part(const std::string& name, Status status, const std::string& reason) {
    std::vector<std::string> details;
    std::string_view type;
    for (const auto* finding : findings_[name]) {
      details.insert(details.end(), {message_with_serials(*finding), finding->next_step});
      if (status != Status::Fail || finding->severity != Severity::error) continue;
      if (finding->is_traced()) told_.insert(finding);
      if (type.empty()) type = name_of(finding->kind);
    }
    add_case(name,
             status == Status::Pass   ? ""
             : status == Status::Fail ? "failure"
                                      : "skipped",
             type.empty() ? "error" : type, reason, details);
  }

  void add_host(std::size_t number) {
    const HostReport& host = report_.hosts[number];
    if (view_.sweep && (view_.qualification() == nullptr || host.devices.empty())) {
      const SweepHost& verdict = view_.sweep->hosts[number];
      return add_part(host.name, verdict.status,
                      (verdict.reason_code ? *verdict.reason_code + ": " : "") + verdict.reason);
    }
    if (host.devices.empty() && host.status) add_part(host.name, *host.status, view_.reason(number));
    for (const auto& device : host.devices) {
      if (device.status) add_part(device_name(host.name, device.info.id), *device.status, device.reason);
    }
  }

  // A bad link fails no device, and must fail the suite all the same.
  void add_finding(const Finding& finding) {
    add_case(fmt::format("{} {} {}", name_of(finding.kind), name_of(finding.scope),
                         fold_device_names(finding.devices)),
             "failure", name_of(finding.kind), finding.message, {finding.message, finding.next_step});
  }

  void add_error(const Failure& failure) {
    add_case(std::string(name_of(failure.stage)), "error", name_of(failure.stage), failure.message,
             view_.next_steps());
  }

  const ResultView& view_;
  const Report& report_;
  std::map<std::string, std::vector<const Finding*>> findings_;
  std::set<const Finding*> told_;
  std::vector<std::string> warnings_;
  std::map<std::string, int> counts_;
  Markup cases_;
};

}  // namespace

std::string junit_text(const ResultView& view) {
  return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n" + TestSuite(view).markup().text();
}

}  // namespace mndiag::rendering
