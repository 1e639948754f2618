#include <unistd.h>

#include "cli/head_option.hpp"
#include "cli/outputs.hpp"
#include "orchestrator/operations/doctor/doctor_report.hpp"
#include "results/model/ranges.hpp"
#include "results/rendering/table.hpp"

namespace mndiag::cli {
namespace {

class DoctorCommand final : public CliCommand {
  void declare(Options& options) override {
    run_.startup_timeout = 30;
    run_.reach.declare_with_pods(options);
    head_.declare(options);
    outputs_.declare(options);
    options.text("--backend", "NAME", run_.backend,
                 "cuda (the default), or cpu to leave out the checks of GPUs");
    options.repeatable("-p,--parameters", "openmpi.NAME=VALUE", run_.parameters,
                       "How the MPI job is launched");
    options.repeatable("--env", "K=V", run_.environment, "Pass a variable to the ranks");
    options.seconds("--startup-timeout", run_.startup_timeout, "The limit on the MPI job (30)");
    options.seconds("--max-clock-skew", max_clock_skew_, "How far a host's clock may be off (2)", 0.1);
    options.integer("--expect-gpus", "N", run_.expect_gpus, 1, max_device_id + 1,
                    "How many GPUs each host must have");
    options.flag("--allow-mixed", run_.allow_mixed, "Allow hosts that differ in GPU model, count or driver");
    options.repeatable("--ignore-process", "NAME", run_.ignored_processes,
                       "A process that does not make a GPU busy");
    run_.declare_severities(options);
    options.flag("--allow-run-as-root", run_.allow_root, "Allow running as root");
    options.text("--state-dir", "DIR", run_.state_dir, "Where runs are kept (~/.local/state/mndiag)");
    options.flag("--strict", strict_, "Exit with 1 on Fail and 3 on Skip");
    options.flag("--quiet", quiet_, "Print nothing on a Pass without a warning");
    options.flag("-v,--verbose", verbose_, "Show progress even without a terminal");
  }

  int run(Console& console) override {
    outputs_.check();
    doctor::DoctorRequest request{run_.request(), max_clock_skew_};
    for (const auto& notice : head_.address(run_.reach).notices) request.run.notices.push_back(notice);
    const doctor::DoctorResult result =
        head_.perform(serve::doctor_operation, request, run_.reach, verbose_, quiet_);
    const auto unsaved = outputs_.write({.report = doctor::doctor_report(result), .kind = "doctor"},
                                        doctor::doctor_table(result, {}), doctor::doctor_document(result));
    if (console.json) {
      Json document = doctor::doctor_document(result, unsaved);
      if (unsaved) document["verdict"] = to_json_value(Verdict{result.status});
      console.print_document(document);
    } else if (!quiet_ || unsaved || result.status != Status::Pass || has_new_warning(result.findings)) {
      console.print(doctor::doctor_table(result, Console::style()));
      if (unsaved) Console::print_error(rendering::failure_text(*unsaved, style_of(STDERR_FILENO), true));
    }
    return exit_status(result.status, unsaved, strict_);
  }

  void show_failure(Console& console, const std::string& name, const Failure& failure) override {
    const doctor::DoctorResult blank{.backend = named<Backend>(run_.backend).value_or(Backend::cuda),
                                     .ended = utc_text(std::chrono::system_clock::now())};
    Report report = doctor::doctor_report(blank);
    report.set_failure(failure);
    const Json document = doctor::doctor_document(blank, failure);
    // So that no file goes on saying Pass. The first failure is the one to tell.
    std::ignore =
        outputs_.write({.report = report, .kind = "doctor"}, rendering::failure_text(failure, {}), document);
    console.json ? console.print_document(document) : CliCommand::show_failure(console, name, failure);
  }

  RunOptions run_;
  Outputs outputs_;
  HeadOption head_;
  double max_clock_skew_ = doctor::DoctorRequest().max_clock_skew;
  bool strict_ = false;
  bool quiet_ = false;
  bool verbose_ = false;
};

}  // namespace

CommandEntry doctor_command() {
  return {"doctor",
          CommandKind::testing,
          "Check all that a run needs, in seconds and without loading a GPU.",
          {"mndiag doctor --hostList 'node[01-04]'"},
          [] { return std::make_unique<DoctorCommand>(); }};
}

}  // namespace mndiag::cli
