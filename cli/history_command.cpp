#include <fmt/format.h>

#include "cli/command.hpp"
#include "orchestrator/run/head.hpp"
#include "results/model/criteria.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "results/storage/history.hpp"
#include "results/storage/history_query.hpp"

namespace mndiag::cli {
namespace {

class HistoryCommand final : public CliCommand {
  void declare(Options& options) override {
    options.argument("HOST", query_.subject, "A host, or a GPU's UUID or serial number (all hosts)", false);
    options.text("--code", "CODE", code_, "List only the findings with this code");
    options.days("--days", days_, "Look back only so many days");
    options.integer("--limit", "N", query_.limit, 1, 1'000'000, "How many runs or verdicts to list (20)");
    options.flag("--rebuild", rebuild_, "First read all run folders again");
    options.days("--prune", prune_days_, "Delete the runs that are older than this");
    options.flag("--dry-run", dry_run_, "With --prune, only list them");
    options.text("--state-dir", "DIR", state_dir_, "Where runs are kept (~/.local/state/mndiag)");
  }

  int run(Console& console) override {
    if (prune_days_ > 0 && (!query_.subject.empty() || rebuild_))
      throw_usage("--prune deletes whole runs, and goes with neither a host nor --rebuild");
    if (dry_run_ && prune_days_ == 0) throw_usage("--dry-run goes only with --prune");
    const auto state = run::state_directory(state_dir_);
    if (prune_days_ > 0) return prune(console, state);

    const auto notices = rebuild_ ? storage::rebuild_history(state) : std::vector<std::string>();
    if (!code_.empty()) query_.code = parse_fault_code(code_, "--code");
    if (days_ > 0) query_.since = days_ago(days_);
    rendering::HistoryView view = storage::look_up_history(state, query_);
    if (rebuild_) view.notices = notices;
    console.json ? console.print_document(rendering::history_document(view))
                 : console.print(rendering::history_table(view, Console::style()));
    return 0;
  }

  int prune(Console& console, const std::filesystem::path& state) const {
    const std::string before = days_ago(prune_days_);
    const auto ids = storage::prune_history(state, before, dry_run_);
    Json document = rendering::document_header("history");
    document.update({{"dry_run", dry_run_}, {"before", before}, {"pruned", ids}});
    std::string text = fmt::format("{} {} from before {}.\n", dry_run_ ? "Would delete" : "Deleted",
                                   count_of(ids.size(), "folder"), before);
    for (const auto& id : ids) text += dry_run_ ? fmt::format("  {}\n", id) : "";
    console.json ? console.print_document(document) : console.print(text);
    return 0;
  }

  static std::string days_ago(int days) {
    return utc_text(std::chrono::system_clock::now() - std::chrono::days(days));
  }

  storage::HistoryQuery query_;
  std::string state_dir_;
  std::string code_;
  int days_ = 0;
  int prune_days_ = 0;
  bool rebuild_ = false;
  bool dry_run_ = false;
};

}  // namespace

CommandEntry history_command() {
  return {"history",
          CommandKind::reading,
          "Show past verdicts, findings, trends and repeat offenders, of all hosts, one host or one GPU.",
          {"mndiag history node07 --days 2w"},
          [] { return std::make_unique<HistoryCommand>(); }};
}

}  // namespace mndiag::cli
