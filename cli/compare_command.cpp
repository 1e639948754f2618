#include "cli/command.hpp"
#include "orchestrator/run/head.hpp"
#include "results/rendering/baseline_tables.hpp"
#include "results/rendering/document.hpp"
#include "results/storage/stored_runs.hpp"
#include "results/storage/stored_views.hpp"

namespace mndiag::cli {
namespace {

class CompareCommand final : public CliCommand {
  void declare(Options& options) override {
    options.argument("BEFORE", before_, "A run's or a sweep's id, 'last', 'last~1', or a path");
    options.argument("AFTER", after_, "The one to compare with it");
    options.number("--tolerance", "PERCENT", percent_, 1, 99,
                   "A smaller change is no change (10; 50 on CPUs)");
    options.text("--state-dir", "DIR", state_dir_, "Where runs are kept (~/.local/state/mndiag)");
  }

  int run(Console& console) override {
    const auto report = [&](const std::string& name) {
      return storage::read_view(storage::find_result(run::state_directory(state_dir_), name)).report;
    };
    const Report before = report(before_);
    const baselines::Comparison comparison = baselines::compare_runs(
        before, report(after_), percent_ > 0 ? std::optional(percent_ / 100) : std::nullopt);
    Json document = rendering::document_header("compare");
    document.update(to_json_value(comparison));
    console.print(console.json ? rendering::document_text(document)
                               : rendering::comparison_table(comparison, Console::style()));
    return 0;
  }

  std::string before_;
  std::string after_;
  std::string state_dir_;
  double percent_ = 0;
};

}  // namespace

CommandEntry compare_command() {
  return {"compare",
          CommandKind::reading,
          "Show what changed between two runs or sweeps.",
          {"mndiag compare last~1 last"},
          [] { return std::make_unique<CompareCommand>(); }};
}

}  // namespace mndiag::cli
