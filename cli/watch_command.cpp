#include <fmt/format.h>

#include "cli/run_options.hpp"
#include "orchestrator/operations/watch/watch.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"

namespace mndiag::cli {
namespace {

class WatchCommand final : public CliCommand {
  void declare(Options& options) override {
    options.repeatable("--log", "FILE", request_.logs, "A log to follow: a file, a quoted pattern, or -");
    options.text("--slurm-job", "ID", request_.slurm_job, "Follow this job, its output and its nodes");
    options.text("--progress", "REGEX", request_.progress_pattern, "What a step line looks like, if unusual");
    options.repeatable("--rules", "FILE", rule_files_, "More attribution rules");
    options.seconds("--hang-timeout", request_.patience.hang, "The shortest silence that can be a hang (8)");
    options.seconds("--pause-timeout", request_.patience.pause,
                    "How long a checkpoint or evaluation may take at first (600)");
    options.seconds("--startup-timeout", request_.patience.startup,
                    "How long a job may be silent before its first steps (1800)");
    options.text("--on-event", "CMD", request_.hook, "Run this shell command, with the event as its input");
    options.flag("--recover", request_.recover, "Drain the responsible node and requeue the job");
    options.integer("--max-attempts", "N", request_.limits.max_attempts, 0, 1000,
                    "Requeue until the job has had so many restarts (3)");
    options.integer("--max-drain", "N", request_.limits.max_drain, 0, 16'384,
                    "Do not act on an event that names more nodes (4)");
    options.seconds("--hang-wait", request_.limits.hang_wait,
                    "Requeue so long after a hang that has no second signal (600)");
    options.flag("--keep-going", request_.keep_going, "Go on following --log after a crash or completion");
    options.flag("--strict", strict_, "Exit with 1 if the job ended in a fault");
    reach_.declare(options);
    options.flag("--no-agents", request_.no_agents, "Do not log in to the job's hosts");
    options.seconds("--interval", request_.interval, "How often the hosts are asked (5)");
    options.text("--state-dir", "DIR", request_.state_dir,
                 "Where the history is kept (~/.local/state/mndiag)");
  }

  int run(Console& console) override {
    complete_request();
    const bool acts = request_.recover || !request_.hook.empty();
    const auto print = [&](const watch::WatchEvent& event) {
      console.print(watch::event_line(event));
      if (console.write_failed() && !acts)
        throw CannotProceed(Stage::rendering, "nobody reads the events", "");
    };
    const auto tell = [](const std::string& notice) {
      Console::print_error(fmt::format("mndiag: {}\n", printable(notice)));
    };
    return !watch::watch(request_, {print, tell}) && strict_ ? 1 : 0;
  }

  // A signal is the usual way to end a watch, and no event.
  void show_failure(Console& console, const std::string& name, const Failure& failure) override {
    if (failure.stage == Stage::signal) return;
    if (console.json) return console.print(json_text(rendering::document_header(name, failure)) + "\n");
    CliCommand::show_failure(console, name, failure);
  }

  void complete_request() {
    const auto require = [](bool condition, const char* message) {
      if (!condition) throw_usage(message, "See 'mndiag watch --help'.");
    };
    const bool has_job = !request_.slurm_job.empty();
    require(has_job || !request_.logs.empty(), "watch needs --log or --slurm-job");
    require(std::ranges::count(request_.logs, "") == 0, "--log needs the name of a file");
    require(has_job || !request_.recover, "--recover needs --slurm-job, to have a job to requeue");
    require(!has_job || !request_.keep_going,
            "--keep-going is for --log alone; a Slurm job is followed through its restarts");
    require(!has_job || reach_.host_lists.empty(),
            "--slurm-job brings its own hosts, so --hostList does not go with it");
    if (!has_job && (!reach_.host_lists.empty() || !slurm::own_slurm_job().empty())) {
      for (const auto& host : reach_.hosts().hosts) request_.hosts.push_back(host.name);
    }
    for (const auto& path : rule_files_) request_.rule_files.push_back(attribution::read_rule_file(path));
    request_.access = reach_.access();
    request_.stall_seconds = reach_.stall_timeout;
  }

  watch::WatchRequest request_;
  HostOptions reach_;
  std::vector<std::string> rule_files_;
  bool strict_ = false;
};

}  // namespace

CommandEntry watch_command() {
  return {"watch",
          CommandKind::diagnosing,
          "Follow a running job, and report a crash, a hang or a straggler as it happens.",
          {"mndiag watch --slurm-job 1234 --hang-timeout 2m"},
          [] { return std::make_unique<WatchCommand>(); }};
}

}  // namespace mndiag::cli
