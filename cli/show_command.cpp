#include "cli/command.hpp"
#include "cli/outputs.hpp"
#include "orchestrator/run/head.hpp"
#include "results/storage/run_folder.hpp"
#include "results/storage/stored_runs.hpp"
#include "results/storage/stored_views.hpp"

namespace mndiag::cli {
namespace {

class ShowCommand final : public CliCommand {
  void declare(Options& options) override {
    options.argument("RUN", name_, "A run's or a sweep's id, 'last', or a path");
    options.text("--format", "FORMAT", format_, "table (the default), json, junit, prometheus, csv or html");
    outputs_.declare(options);
    options.flag("--replay", replay_, "Judge a run's records again, instead of showing its stored result");
    options.flag("--strict", strict_, "Exit as the run would have with --strict");
    options.text("--state-dir", "DIR", state_dir_, "Where runs are kept (~/.local/state/mndiag)");
  }

  int run(Console& console) override {
    const rendering::Format format = rendering::parse_format(!format_.empty() ? format_
                                                             : console.json   ? "json"
                                                                              : "table");
    if (console.json && format != rendering::Format::json)
      throw_usage("--json and --format ask for different formats", "Use --output for a second format.");
    console.json = format == rendering::Format::json;
    outputs_.check();
    const auto file = storage::find_result(run::state_directory(state_dir_), name_);
    const rendering::ResultView view =
        replay_ ? storage::stored_view(storage::replay_run(file.parent_path()), file.parent_path())
                : storage::read_view(file);
    if (auto failure = outputs_.write(view)) throw CannotProceed(std::move(*failure));
    rendering::render(view, format, Console::style(), console.sink());
    return strict_ ? exit_status(view.report.status, view.report.failure, true) : 0;
  }

  std::string name_;
  std::string format_;
  std::string state_dir_;
  Outputs outputs_;
  bool strict_ = false;
  bool replay_ = false;
};

}  // namespace

CommandEntry show_command() {
  return {"show",
          CommandKind::reading,
          "Render a stored run or sweep as a table, JSON, JUnit, metrics, CSV or a page.",
          {"mndiag show last --output html=report.html"},
          [] { return std::make_unique<ShowCommand>(); }};
}

}  // namespace mndiag::cli
