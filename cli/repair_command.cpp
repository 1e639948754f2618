#include <unistd.h>

#include "cli/options/parser.hpp"
#include "cli/run_options.hpp"
#include "orchestrator/operations/repair/repair.hpp"
#include "orchestrator/run/head.hpp"
#include "results/model/text.hpp"
#include "results/model/text_file.hpp"
#include "results/rendering/table.hpp"
#include "results/repair/rendering.hpp"
#include "results/storage/stored_runs.hpp"

namespace mndiag::cli {
namespace {

run::RunRequest run_request_from(const std::vector<std::string>& arguments) {
  RunOptions run{.may_qualify = true};
  Options options;
  run.declare(options);
  parse_arguments("mndiag run", options, arguments);
  return run.request();
}

class RepairCommand final : public CliCommand {
  void declare(Options& options) override {
    options.text("--from", "FILE", from_,
                 "A result in JSON, an id, last or last-attribution; - for standard input");
    options.text("--policy", "FILE", policy_, "What may be done without approval, and each action's command");
    options.flag("--apply", apply_, "Carry out the plan; without --from, go on with the open repairs");
    options.repeatable("--approve", "ID", approved_, "Approve this action, and carry it out");
    options.repeatable("--cancel", "ID", cancelled_, "Give this action up, and leave its host as it is");
    options.text("--state-dir", "DIR", state_dir_, "Where the ledger is kept (~/.local/state/mndiag)");
    options.flag("--strict", strict_, "Exit with 1 unless every host is repaired");
    options.flag("-v,--verbose", verbose_, "Show each step even without a terminal");
  }

  int run(Console& console) override {
    const repair::RepairRequest asked = request();
    const repair::RepairResult result = repair::repair(asked);
    if (console.json) console.print_document(repair::repair_document(result, asked.apply));
    if (!console.json) console.print(repair::repair_table(result, Console::style()));
    if (!console.json && result.failure)
      Console::print_error(rendering::failure_text(*result.failure, style_of(STDERR_FILENO)));
    return exit_status(repair::leaves_work_to_do(result) ? Status::Fail : Status::Pass, result.failure,
                       strict_);
  }

  [[nodiscard]] repair::RepairRequest request() const {
    const std::vector<bool> given{!from_.empty(), !approved_.empty(), !cancelled_.empty()};
    if (std::count(given.begin(), given.end(), true) > 1)
      throw_usage("give only one of --from, --approve and --cancel", "See 'mndiag repair --help'.");
    repair::RepairRequest request{.approved = approved_,
                                  .cancelled = cancelled_,
                                  .apply = cancelled_.empty() && (apply_ || !approved_.empty()),
                                  .state_dir = run::state_directory(state_dir_),
                                  .make_run_request = run_request_from};
    if (!policy_.empty()) request.policy = repair::read_repair_policy(policy_);
    if (!from_.empty()) request.evidence = read_evidence(request.state_dir);
    if (verbose_ || isatty(STDERR_FILENO) != 0)
      request.on_step = [](const std::string& step) { Console::print_error(printable(step) + "\n"); };
    return request;
  }

  [[nodiscard]] repair::RepairEvidence read_evidence(const std::filesystem::path& state_dir) const {
    constexpr std::size_t max_bytes = std::size_t{512} << 20U;
    constexpr std::size_t large_result_bytes = std::size_t{16} << 20U;
    const std::string path = from_ == "-" ? "/dev/stdin" : from_;
    std::error_code unreadable;
    const bool is_file =
        std::filesystem::exists(path, unreadable) && !std::filesystem::is_directory(path, unreadable);
    const std::string file = is_file ? path : storage::find_evidence(state_dir, path).string();
    const bool is_large = std::filesystem::file_size(file, unreadable) > large_result_bytes && !unreadable;
    return repair::read_repair_evidence(is_large ? storage::read_without_measurements(file, "evidence")
                                                 : read_user_file(file, "evidence", max_bytes),
                                        from_);
  }

  std::string from_;
  std::string policy_;
  std::vector<std::string> approved_;
  std::vector<std::string> cancelled_;
  std::string state_dir_;
  bool apply_ = false;
  bool strict_ = false;
  bool verbose_ = false;
};

}  // namespace

CommandEntry repair_command() {
  return {"repair",
          CommandKind::diagnosing,
          "Plan or apply the lightest fix for a fault, and prove that it worked.",
          {"mndiag repair --from last --policy policy.toml"},
          [] { return std::make_unique<RepairCommand>(); }};
}

}  // namespace mndiag::cli
