#include <fmt/format.h>

#include "cli/command.hpp"
#include "orchestrator/run/head.hpp"
#include "results/model/text.hpp"
#include "results/rendering/baseline_tables.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/table.hpp"
#include "results/storage/baseline_store.hpp"
#include "results/storage/stored_runs.hpp"
#include "results/storage/stored_views.hpp"
#include "workloads/catalogue/qualification.hpp"

namespace mndiag::cli {
namespace {

class BaselineCommand final : public CliCommand {
  void declare(Options& options) override {
    options.argument("ACTION", action_, "save, list, show or delete");
    options.argument("NAME", name_, "The baseline", false);
    options.arguments("RUN", runs_, "To save: runs or sweeps that passed, as ids, 'last' or paths", false);
    options.number("--tolerance", "PERCENT", percent_, 1, 99,
                   "How much slower a run may be (10; 50 on CPUs)");
    options.text("--state-dir", "DIR", state_dir_, "Where runs are kept (~/.local/state/mndiag)");
  }

  int run(Console& console) override {
    const auto state = run::state_directory(state_dir_);
    const bool no_more = runs_.empty() && percent_ == 0;
    document_["action"] = action_;
    std::string text;
    if (action_ == "save" && !runs_.empty()) {
      text = save(state);
    } else if (action_ == "list" && name_.empty() && no_more) {
      text = list(state);
    } else if (action_ == "show" && !name_.empty() && no_more) {
      text = show(storage::load_baseline(state, name_));
    } else if (action_ == "delete" && !name_.empty() && no_more) {
      storage::delete_baseline(state, name_);
      document_["name"] = name_;
      text = fmt::format("Deleted the baseline '{}'.\n", name_);
    } else {
      throw_usage(
          "baseline takes one of: save NAME RUN... [--tolerance PERCENT]; list; show NAME; delete NAME",
          "For example: mndiag baseline save known-good last");
    }
    console.print(console.json ? rendering::document_text(document_) : text);
    return 0;
  }

  std::string save(const std::filesystem::path& state) {
    std::vector<Report> reports;
    for (const auto& run : runs_)
      std::ranges::move(storage::read_baseline_runs(storage::find_result(state, run)),
                        std::back_inserter(reports));
    const bool has_stages = std::ranges::any_of(reports,
                                                [&](const Report& report) {
                                                  return report.run.workload != reports.front().run.workload;
                                                }) &&
                            reports.front().run.labels.contains(catalogue::stage_label);
    const baselines::Baseline baseline =
        (has_stages ? baselines::make_staged_baseline : baselines::make_baseline)(
            name_, reports, percent_ > 0 ? std::optional(percent_ / 100) : std::nullopt);
    const bool replaced = storage::store_baseline(state, baseline);
    std::vector<std::string> notices;
    for (const auto& report : reports) {
      if (report.findings.empty()) continue;
      notices.push_back(fmt::format("The run {} had {}, so it may not be a good reference. The first: {}",
                                    report.run.id, count_of_warnings(report.findings),
                                    report.findings.front().message));
    }
    document_["replaced"] = replaced;
    document_["notices"] = notices;
    return show(baseline) + rendering::notices_text(notices, Console::style()) +
           fmt::format("\n{}. Use it with --baseline {}.\n",
                       replaced ? "Saved in place of the old one" : "Saved", name_);
  }

  std::string show(const baselines::Baseline& baseline) {
    document_["baseline"] = to_json_value(baseline);
    return rendering::baseline_table(baseline, Console::style());
  }

  std::string list(const std::filesystem::path& state) {
    std::vector<baselines::Baseline> baselines;
    std::vector<std::string> notices;
    for (const auto& name : storage::baseline_names(state)) {
      try {
        baselines.push_back(storage::load_baseline(state, name));
      } catch (const CannotProceed& error) {
        notices.emplace_back(error.what());
      }
    }
    document_["baselines"] = to_json_value(baselines);
    document_["notices"] = notices;
    return rendering::baseline_list_table(baselines, Console::style()) +
           rendering::notices_text(notices, Console::style());
  }

  std::string action_;
  std::string name_;
  std::vector<std::string> runs_;
  std::string state_dir_;
  double percent_ = 0;
  Json document_ = rendering::document_header("baseline");
};

}  // namespace

CommandEntry baseline_command() {
  return {"baseline",
          CommandKind::reading,
          "Save known-good figures for --baseline to judge by; list, show or delete them.",
          {"mndiag baseline save known-good last"},
          [] { return std::make_unique<BaselineCommand>(); }};
}

}  // namespace mndiag::cli
