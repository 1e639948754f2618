#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "cli/progress_display.hpp"
#include "cli/run_options.hpp"
#include "orchestrator/operations/attribute/attribute.hpp"
#include "orchestrator/operations/attribute/snapshot_rendering.hpp"
#include "orchestrator/run/head.hpp"
#include "results/attribution/rendering.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "results/storage/files.hpp"
#include "results/storage/stored_runs.hpp"

namespace mndiag::cli {
namespace {

bool input_is_redirected() {
  struct stat input {};
  return fstat(STDIN_FILENO, &input) == 0 && (S_ISFIFO(input.st_mode) || S_ISREG(input.st_mode));
}

class AttributeCommand final : public CliCommand {
  void declare(Options& options) override {
    options.arguments("PATH", request_.paths, "Logs: files, folders, archives, or - for standard input",
                      false);
    reach_.declare(options);
    options.text("--slurm-job", "ID", request_.slurm_job, "Take the hosts, times and output from Slurm");
    options.text("--since", "TIME", since_, "When the attempt started, as 2026-01-31T02:00 or -2h");
    options.text("--until", "TIME", until_, "When it ended");
    options.repeatable("--rules", "FILE", rule_files_, "Rules to add to the built-in ones");
    options.repeatable("--dumps", "PREFIX", request_.dump_prefixes,
                       "Where the hosts have Flight Recorder dumps, less the rank");
    declare_topology(options, topology_);
    options.flag("--explain", explain_, "Show the chain from the cause, and what became of each rule");
    options.seconds("--hang-after", request_.hang_seconds,
                    "A running job that is silent so long is hung (600)");
    options.text("--save", "DIR", request_.save_dir, "Keep what is collected in this new folder");
    options.flag("--record", request_.record, "Enter the diagnosis in the hosts' history");
    options.text("--state-dir", "DIR", request_.state_dir, "Where the history is (~/.local/state/mndiag)");
    options.flag("--strict", strict_, "Exit with 1 if the job failed or hangs, and 3 if that is unknown");
    options.flag("-v,--verbose", verbose_, "Show progress even without a terminal");
  }

  int run(Console& console) override {
    complete_request();
    const attribution::AttributeResult result = [&] {
      ProgressDisplay display(verbose_, false);
      return attribution::attribute(request_, [&](const run::Progress& progress) { display.show(progress); });
    }();
    Json document = rendering::document_header("attribute");
    document.update(attribution::attribution_json(result.attribution, explain_));
    keep_for_repair(document, !result.attribution.nodes.empty());
    if (console.json) {
      document["processes"] = attribution::snapshot_json(result.snapshot);
      console.print_document(document);
    } else {
      console.print(attribution::attribution_text(result.attribution, Console::style(), explain_) +
                    attribution::snapshot_text(result.snapshot, Console::style()));
    }
    return exit_status(status_of(result.attribution), std::nullopt, strict_);
  }

  // Only in a state directory that exists. One that names no host only replaces an older one, so that repair
  // never takes that for the last.
  void keep_for_repair(const Json& document, bool names_a_host) const {
    std::error_code ignored;
    const auto file = storage::last_attribution_file(run::state_directory(request_.state_dir));
    const bool has_older = exists(file, ignored);
    if (!names_a_host && !has_older) return;
    try {
      storage::write_atomically(file, rendering::document_text(document));
    } catch (const std::system_error& error) {
      if (has_older)
        Console::print_error(
            printable(fmt::format("mndiag: last-attribution is still an older one: {}", error.what())) +
            "\n");
    }
  }

  void complete_request() {
    if (!reach_.host_lists.empty()) {
      for (const auto& host : reach_.hosts().hosts) request_.hosts.push_back(host.name);
    }
    request_.access = reach_.access();
    request_.stall_seconds = reach_.stall_timeout;
    if (!since_.empty()) request_.since = attribution::parse_user_time(since_, "--since");
    if (!until_.empty()) request_.until = attribution::parse_user_time(until_, "--until");
    if (request_.since && request_.until &&
        attribution::epoch_seconds(*request_.since) > attribution::epoch_seconds(*request_.until))
      throw_usage(fmt::format("--since {} is after --until {}", quote(since_), quote(until_)));
    for (const auto& file : rule_files_) request_.rules.push_back(attribution::read_rule_file(file));
    request_.discovers_topology = is_automatic(topology_);
    if (!topology_.empty() && !request_.discovers_topology) {
      request_.map_file = topology::read_map_file(topology_);
      topology::parse_map(*request_.map_file,
                          request_.hosts);  // A bad one is refused before any log is read.
    }
    if (request_.hosts.empty() && request_.slurm_job.empty()) require_logs();
  }

  // Where nothing is collected.
  void require_logs() {
    const std::string hint = "Name logs, --hostList or --slurm-job. See 'mndiag attribute --help'.";
    auto& paths = request_.paths;
    if (!request_.save_dir.empty()) throw_usage("--save needs --hostList or --slurm-job", hint);
    if (!request_.dump_prefixes.empty())
      throw_usage("--dumps needs --hostList or --slurm-job; dumps on this machine are given as paths", hint);
    if (paths.empty() && !input_is_redirected()) throw_usage("there is nothing to read", hint);
    if (paths.empty()) paths.emplace_back("-");
    const auto is_missing = [](const std::string& path) {
      return path != "-" && access(path.c_str(), F_OK) != 0 && errno == ENOENT;
    };
    if (std::ranges::all_of(paths, is_missing))
      throw_usage(fmt::format("cannot read {}: {}", quote(paths.front()), strerror(ENOENT)), hint);
  }

  static Status status_of(const attribution::Attribution& attribution) {
    const attribution::JobOutcome outcome = attribution.outcome;
    if (outcome == attribution::JobOutcome::failed || outcome == attribution::JobOutcome::hung ||
        !attribution.nodes.empty())
      return Status::Fail;
    return outcome == attribution::JobOutcome::unknown ? Status::Skip : Status::Pass;
  }

  attribution::AttributeRequest request_;
  HostOptions reach_;
  std::string since_;
  std::string until_;
  std::string topology_;
  std::vector<std::string> rule_files_;
  bool explain_ = false;
  bool strict_ = false;
  bool verbose_ = false;
};

}  // namespace

CommandEntry attribute_command() {
  return {"attribute",
          CommandKind::diagnosing,
          "Name the root cause of a failed job, and the host that it lies on.",
          {"mndiag attribute slurm-1234.out", "mndiag attribute --slurm-job 1234 --record"},
          [] { return std::make_unique<AttributeCommand>(); }};
}

}  // namespace mndiag::cli
