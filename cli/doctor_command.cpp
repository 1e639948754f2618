#include "cli/head_option.hpp"
#include "orchestrator/operations/doctor/doctor_report.hpp"
#include "results/model/ranges.hpp"

namespace mndiag::cli {
namespace {

class DoctorCommand final : public CliCommand {
  void declare(Options& options) override {
    run_.startup_timeout = 30;
    run_.reach.declare(options);
    head_.declare(options);
    options.text("--backend", "NAME", run_.backend,
                 "cuda (the default), or cpu to leave out the checks of GPUs");
    options.repeatable("-p,--parameters", "openmpi.NAME=VALUE", run_.parameters,
                       "How the MPI job is launched");
    options.repeatable("--env", "K=V", run_.environment, "Pass a variable to the ranks");
    options.seconds("--startup-timeout", run_.startup_timeout, "The limit on the MPI job (30)");
    options.number("--max-clock-skew", "S", max_clock_skew_, 0.1, 86'400,
                   "How far a host's clock may be off (2)");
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
    doctor::DoctorRequest request{run_.request(), max_clock_skew_};
    for (const auto& notice : head_.address(run_.reach).notices) request.run.notices.push_back(notice);
    const doctor::DoctorResult result =
        head_.perform(serve::doctor_operation, request, run_.reach, verbose_, quiet_);
    if (console.json) {
      console.print_document(doctor::doctor_document(result));
    } else if (!quiet_ || result.status != Status::Pass || has_new_warning(result.findings)) {
      console.print(doctor::doctor_table(result, Console::style()));
    }
    return exit_status(result.status, std::nullopt, strict_);
  }

  void show_failure(Console& console, const std::string& name, const Failure& failure) override {
    if (!console.json) return CliCommand::show_failure(console, name, failure);
    console.print_document(
        doctor::doctor_document({.backend = named<Backend>(run_.backend).value_or(Backend::cuda)}, failure));
  }

  RunOptions run_;
  HeadOption head_;
  double max_clock_skew_ = doctor::DoctorRequest().max_clock_skew;
  bool strict_ = false;
  bool quiet_ = false;
  bool verbose_ = false;
};

}  // namespace

CommandEntry doctor_command() {
  return {"doctor", "Check all that a run needs, in seconds and without loading a GPU.",
          [] { return std::make_unique<DoctorCommand>(); }};
}

}  // namespace mndiag::cli
