
#include <fmt/format.h>
#include <unistd.h>

#include "cli/dry_run.hpp"
#include "cli/head_option.hpp"
#include "cli/outputs.hpp"
#include "orchestrator/run/nvidia_program.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/table.hpp"

namespace mndiag::cli {
namespace {

class RunCommand final : public CliCommand {
  void declare(Options& options) override {
    options_.declare(options);
    outputs_.declare(options);
    head_.declare(options);
    options.flag("--strict", strict_, "Exit with 1 on Fail and 3 on Skip");
    options.flag("--isolate", isolate_, "If no culprit is named, run again on small groups");
    options.flag("--dry-run", dry_run_, "Show the plan, and contact no host");
    options.flag("--quiet", quiet_, "Print nothing on a Pass without a new warning");
    options.flag("-v,--verbose", verbose_, "Show progress even without a terminal");
  }

  int run(Console& console) override {
    outputs_.check();
    run::RunRequest request = options_.request();
    for (const auto& notice : head_.address(options_.reach).notices) request.notices.push_back(notice);
    if (dry_run_) {
      note_hosts_off_the_map(request);
      show_plan(console, run::with_nvidia_program(request));
      return 0;
    }
    Report report = head_.perform(isolate_ ? serve::isolate_operation : serve::run_operation, request,
                                  options_.reach, verbose_, quiet_);
    outputs_.write(report);
    show(console, report);
    return exit_status(report.status, report.failure, strict_);
  }

  void show_failure(Console& console, const std::string& /*name*/, const Failure& failure) override {
    Report report = run::blank_report(
        {.workload = lower_case(options_.workload),
         .expect = {.backend = named<Backend>(lower_case(options_.backend)).value_or(Backend::cuda)}});
    report.run.id.clear();
    report.set_failure(failure);
    if (!dry_run_) outputs_.write(report);
    show(console, report);
  }

  void show(Console& console, const Report& report) const {
    if (console.json) {
      rendering::write_result(report, console.sink());
    } else if (!quiet_ || report.status != Status::Pass || has_new_warning(report.findings)) {
      console.print_table([&](const auto& style) { return rendering::result_table(report, style); },
                          report.failure, report.verdict.has_value());
    }
  }

  RunOptions options_;
  Outputs outputs_;
  HeadOption head_;
  bool strict_ = false;
  bool isolate_ = false;
  bool dry_run_ = false;
  bool quiet_ = false;
  bool verbose_ = false;
};

}  // namespace

CommandEntry run_command() {
  return {"run",
          CommandKind::testing,
          "Test whether the hosts' GPUs work together, and name the part that does not.",
          {"mndiag --hostList 'node[01-04]' -p time_to_run=10m",
           "mndiag --hostList 'a;b=0-3' --run nccl -p max_bytes=1G --json --strict"},
          [] { return std::make_unique<RunCommand>(); }};
}

}  // namespace mndiag::cli
