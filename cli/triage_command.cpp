#include <unistd.h>

#include <set>

#include "cli/head_option.hpp"
#include "cli/outputs.hpp"
#include "cli/triage_inputs.hpp"
#include "orchestrator/slurm/jobs.hpp"
#include "orchestrator/system/machine.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document_reader.hpp"
#include "results/triage/triage_views.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag::cli {
namespace {

class TriageCommand final : public CliCommand {
  void declare(Options& options) override {
    declare_those_of_a_run(options);
    options.text("--slurm-job", "ID", slurm_job_,
                 "Take the hosts, and NCCL's log if it has one, from this job");
    options.repeatable("--known-good", "HOSTS", known_good_,
                       "Hosts to compare with; they are read, never loaded");
    options.flag("--passive", passive_, "Only read the hosts, and load none");
    options.repeatable("--nccl-log", "FILE", nccl_logs_, "A job's output with NCCL_DEBUG=INFO");
    options.repeatable("--nccl-tests", "FILE", nccl_tests_, "Saved output of nccl-tests");
    options.text("--baseline", "NAME", options_.baseline, "Say what changed since this saved baseline");
    options.flag("--allow-mixed", options_.allow_mixed, "Differences among the hosts are only warnings");
    options.seconds("--timeout", options_.timeout, "The limit on the whole triage (3960)");
    options.repeatable("--owner", "LAYER=TEXT", owners_, "Who looks after a layer, for the archive");
    options.text("--archive", "FILE", archive_,
                 "Where the archive goes (triage/ID.tar.gz in the state directory)");
    head_.declare(options);
    outputs_.declare(options);
    options.flag("--strict", strict_, "Exit with 1 on Fail and 3 on Skip");
    options.flag("-v,--verbose", verbose_, "Show progress even without a terminal");
  }

  void declare_those_of_a_run(Options& options) {
    static const std::set<std::string> shared{"parameters", "backend", "startup-timeout",   "ignore-process",
                                              "env",        "label",   "allow-run-as-root", "min-bandwidth",
                                              "racks",      "rails",   "state-dir",         "tolerate",
                                              "fail-on",    "topology"};
    options_.reach.declare_with_pods(options);
    Options of_a_run;
    options_.declare(of_a_run);
    for (const auto& option : of_a_run.all()) {
      if (shared.contains(option.long_name())) options.adopt(option);
    }
  }

  [[nodiscard]] run::RunRequest run_request() const {
    const bool only_saved = !options_.reach.names_hosts() && !(nccl_logs_.empty() && nccl_tests_.empty());
    if (only_saved && !known_good_.empty())
      throw_usage("--known-good needs --hostList, for the hosts to compare");
    RunOptions options = options_;
    options.workload = "nccl";
    options.parameters.insert(
        options.parameters.begin(),
        {"nccl.collectives=all_reduce",
         lower_case(options.backend) == "cpu" ? "nccl.iterations=5" : "nccl.iterations=20"});
    options.reach.may_be_empty = only_saved;
    return options.request();
  }

  // Takes them out of -p, whose other settings are for the collectives.
  Dictionary take_transfer_sizes() {
    Dictionary sizes;
    std::vector<std::string> others;
    for (const auto& text : options_.parameters) {
      for (const auto setting : words(text, ";")) {
        const std::string name = lower_case(trim(setting.substr(0, setting.find('='))));
        if (name != "fabric.buffer_size" && name != "mnnvbandwidth.buffersize") {
          others.emplace_back(setting);
          continue;
        }
        const catalogue::ResolvedParameters resolved = catalogue::resolve_parameters(
            catalogue::find_workload(name.substr(0, name.find('.'))), {std::string(setting)});
        for (const auto& given : resolved.given) sizes[given] = resolved.values.at(given);
      }
    }
    options_.parameters = std::move(others);
    return sizes;
  }

  // Returns the files of its output.
  std::vector<std::string> take_job() {
    if (slurm_job_.empty()) return {};
    const slurm::SlurmJob job = slurm::slurm_job(slurm_job_);
    if (job.hosts.empty())
      throw_usage(fmt::format("job {} has no hosts: it has not started, or was requeued", job.id),
                  "Try again once it runs, or give --hostList.");
    if (!options_.reach.names_hosts()) options_.reach.host_lists = job.hosts;
    passive_ |= !job.has_ended();  // It may have GPUs that it does not use at this moment.
    return job.output_files;
  }

  int run(Console& console) override {
    outputs_.check();
    const std::vector<std::string> job_output = take_job();
    const std::string arguments = os::read_small_file("/proc/self/cmdline");
    const auto command = words(arguments, std::string_view("\0", 1));
    Dictionary transfer_sizes = take_transfer_sizes();
    triage::TriageRequest request{.run = run_request(),
                                  .passive = passive_,
                                  .owners = layer_owners(owners_),
                                  .archive = archive_,
                                  .command_line = shell_command({command.begin(), command.end()}),
                                  .transfer_sizes = std::move(transfer_sizes)};
    hosts_ = request.run.hosts;
    if (!known_good_.empty()) request.known_good = parse_host_list(join(known_good_, ";")).hosts;
    read_saved_outputs(nccl_logs_, nccl_tests_, request);
    if (!slurm_job_.empty() && !request.logged_choices) read_job_output(job_output, request);
    triage::TriageResult result = head_.perform(serve::triage_operation, request, options_.reach, verbose_);
    show(console, result);
    return exit_status(result.status, result.failure, strict_);
  }

  void show_failure(Console& console, const std::string& /*name*/, const Failure& failure) override {
    triage::TriageResult result{.ended = utc_text(std::chrono::system_clock::now()), .failure = failure};
    show(console, result);
  }

  void show(Console& console, triage::TriageResult& result) const {
    const Json document = triage::triage_document(result);
    Report report = rendering::report_from_triage(document);
    for (const auto& host : result.status ? hosts_ : std::vector<HostChoice>()) {
      if (std::ranges::count(report.hosts, host.name, &HostReport::name) == 0)
        report.hosts.push_back({host.name, Status::Skip});
    }
    report.measurements = result.measurements;
    report.notices = result.notices;
    for (const auto& layer : result.layers) {
      if (layer.status != Status::Pass)
        report.notices.push_back(fmt::format("{}: {}. {}", layer.name, name_of(layer.status), layer.reason));
    }
    const auto unsaved = outputs_.write({.report = std::move(report), .kind = "triage"},
                                        triage::triage_text(result, {}), document);
    if (unsaved) result.failure ? result.notices.push_back(unsaved->message) : result.set_failure(*unsaved);

    if (console.json) return console.print_document(triage::triage_document(result));
    console.print_table([&](const auto& style) { return triage::triage_text(result, style); }, result.failure,
                        result.verdict.has_value());
  }

  RunOptions options_;
  Outputs outputs_;
  HeadOption head_;
  std::string slurm_job_;
  std::vector<HostChoice> hosts_;
  std::vector<std::string> known_good_;
  std::vector<std::string> nccl_logs_;
  std::vector<std::string> nccl_tests_;
  std::vector<std::string> owners_;
  std::string archive_;
  bool passive_ = false;
  bool strict_ = false;
  bool verbose_ = false;
};

}  // namespace

CommandEntry triage_command() {
  return {"triage",
          CommandKind::diagnosing,
          "Find the first layer at which a slow cluster breaks.",
          {"mndiag triage --hostList 'node[01-04]' --known-good node09", "mndiag triage --slurm-job 1234",
           "mndiag triage --nccl-tests all_reduce.out"},
          [] { return std::make_unique<TriageCommand>(); }};
}

}  // namespace mndiag::cli
