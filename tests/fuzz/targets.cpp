#include "tests/fuzz/targets.hpp"

#include <fstream>

#include "cli/options/configuration.hpp"
#include "orchestrator/agent/snapshot/log_entry.hpp"
#include "orchestrator/operations/attribute/rest_bodies.hpp"
#include "orchestrator/operations/serve/head_protocol.hpp"
#include "orchestrator/slurm/jobs.hpp"
#include "orchestrator/slurm/nodes.hpp"
#include "orchestrator/system/machine.hpp"
#include "results/attribution/analysis.hpp"
#include "results/attribution/hangs/flight_record.hpp"
#include "results/checks/gpu_models.hpp"
#include "results/model/host_list.hpp"
#include "results/model/mnub_log.hpp"
#include "results/model/nccl_transport.hpp"
#include "results/model/rack_file.hpp"
#include "results/model/text.hpp"
#include "results/model/units.hpp"
#include "results/rendering/document_reader.hpp"
#include "results/rendering/result_view.hpp"
#include "results/rendering/sweep_report.hpp"
#include "results/repair/fault_input.hpp"
#include "results/repair/policy.hpp"
#include "results/storage/stored_runs.hpp"
#include "results/topology/cable_checks.hpp"
#include "results/topology/hosts.hpp"
#include "results/topology/map_files.hpp"
#include "results/topology/rounds.hpp"
#include "results/triage/nccl_choices.hpp"
#include "results/triage/nccl_tests.hpp"
#include "results/triage/perftest.hpp"
#include "results/watch/job_progress.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag::test {
namespace {

template <class Parse>
bool accepts(const Parse& parse) {
  try {
    parse();
    return true;
  } catch (const CannotProceed&) {
  } catch (const MalformedData&) {
  } catch (const attribution::RestError&) {
  }
  return false;
}

void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

std::string as_file(const std::string& bytes) {
  static const os::ScratchFolder folder(true);
  std::ofstream(folder.path() / "input", std::ios::binary) << bytes;
  return folder.path() / "input";
}

bool host_list(const std::string& text) {
  std::vector<HostChoice> hosts;
  // With "@" in it, the text itself would name files to read.
  const bool accepted = accepts([&] { hosts = parse_host_list(contains(text, "@") ? "" : text).hosts; });
  if (accepted)
    require(parse_host_list(host_list_text(hosts)).hosts.size() == hosts.size(),
            "a folded list has the same hosts");
  const std::string file = as_file(text);
  const int as_files =
      int{accepts([&] { parse_host_list(contains(text, "@") ? "" : "@" + file); })} + int{accepts([&] {
        read_rack_file(file, {{"n1"}, {"node02.site"}});
      })};
  return accepted || as_files > 0;
}

bool arguments(const std::string& text) {
  const bool has_null = text.find('\0') != std::string::npos;
  require(has_null || split_command(shell_quote(text)) == std::vector{text}, "a quoted word is one word");
  require(printable(text).find('\x1b') == std::string::npos, "printable text has no escape");
  accepts([&] { split_command(text); });
  int accepted = int{accepts([&] { attribution::parse_user_time(text, "--since"); })};
  accepted += int{parse_duration(text).has_value()} + int{parse_size(text).has_value()};
  const auto& all = catalogue::workloads();
  const auto named =
      std::ranges::find_if(all, [&](const auto& workload) { return text.starts_with(workload.name); });
  accepted +=
      int{accepts([&] { catalogue::resolve_parameters(named != all.end() ? *named : all.front(), {text}); })};
  return accepted > 0;
}

bool toml_files(const std::string& text) {
  cli::Options options;
  bool flag = false;
  double seconds = 0;
  std::vector<std::string> values;
  options.flag("--strict", flag, "");
  options.seconds("--timeout", seconds, "");
  options.repeatable("--hostList", "LIST", values, "");
  options.repeatable("--label", "K=V", values, "");
  return accepts([&] {
           cli::Configuration(text, "file", {{"run", options.all()}}).apply("run", options, {});
         }) ||
         accepts([&] { repair::parse_repair_policy(text, "file"); }) ||
         accepts([&] { checks::parse_models(text, "file"); }) || (contains(text, "[[") && accepts([&] {
                                                                    attribution::RuleSet({{"file", text}});
                                                                  }));
}

bool messages(const std::string& text) {
  return accepts([&] { transport::decode_from_agent(text); }) ||
         accepts([&] { transport::decode_to_agent(text); }) || accepts([&] { decode_from_rank(text); }) ||
         accepts([&] {
           decode<run::RunRequest>(
               std::visit(Overloaded{[](const serve::head_message::Call& call) { return call.request; },
                                     [](const auto&) { return std::string("{}"); }},
                          serve::decode_to_head(text)));
         }) ||
         accepts([&] { serve::decode_from_head(text); }) ||
         accepts([&] { attribution::parse_observations(text); }) ||
         accepts([&] { attribution::parse_attempt(text); });
}

bool documents(const std::string& text) {
  const bool is_result = accepts([&] {
    const rendering::ResultView view{.report = storage::read_run(as_file(text))};
    for (const auto name : names_of<rendering::Format>())
      rendering::render(view, *named<rendering::Format>(name));
  });
  const bool is_sweep =
      accepts([&] { rendering::sweep_table(rendering::read_sweep_document(parse_json(text)), {}); });
  return accepts([&] { repair::read_repair_evidence(text, "file"); }) || is_result || is_sweep;
}

bool job_logs(const std::string& text) {
  static const attribution::RuleSet rules;
  attribution::Analysis analysis(rules);
  analysis.add_path(as_file(text));
  watch::JobProgress progress(0, {}, {}, watch::OriginReader({"node01"}));
  double time = 0;
  for (const auto line : split(text, '\n')) {
    progress.add(++time, "log", line);
    agent::parse_log_line(line, 1.8e9);
  }
  require(progress.silence(time).seconds >= 0, "silence does not go back in time");
  return analysis.attribution().domain != attribution::FaultDomain::none;
}

// Up to four dumps of one job, parted by form feeds.
bool dumps(const std::string& text) {
  static const attribution::RuleSet rules;
  attribution::Analysis analysis(rules, {.hosts = {"a", "b"}});
  int rank = 0;
  bool accepted = false;
  for (const auto dump :
       contains(text, "\x80") ? std::vector<std::string_view>{text, text} : split(text, '\f')) {
    if (rank < 4) analysis.add_text("dump_" + std::to_string(rank++), dump);
    std::string shortened;
    if (!accepts([&] { shortened = attribution::shorten_flight_record(dump); })) continue;
    accepted = true;
    accepts([&] {
      const auto whole = attribution::read_flight_record(dump);
      require(attribution::read_flight_record(shortened).members == whole.members,
              "a shortened dump has the same group");
    });
  }
  analysis.set_outcome(attribution::JobOutcome::hung);
  return analysis.attribution().root_cause || accepted;
}

bool tool_output(const std::string& text) {
  triage::NcclLogReader log;
  log.read(text);
  triage::NcclTestsReader tests("file");
  tests.read(text);
  Transport transport;
  int mnub_messages = 0;
  for (const auto line : split(text, '\n')) {
    read_nccl_log_line(line, transport);
    for (const auto& message : split_mnub_messages(line)) mnub_messages += (parse_mnub_message(message), 1);
  }
  accepts([&] { slurm::parse_sinfo_nodes(text); });
  int jobs = 0;
  accepts([&] {
    jobs =
        int{slurm::parse_scontrol_job(text, "7").has_value()} + int{slurm::parse_sacct_job(text).has_value()};
  });
  return int{triage::perftest_rate(text).has_value()} + std::ssize(log.choices()) +
             std::ssize(tests.finish()) + mnub_messages + jobs >
         0;
}

bool maps(const std::string& text) {
  return accepts([&] {
    std::vector<std::string> notices;
    const Topology map = topology::between_adapters(topology::adapters_of_hosts(
        topology::parse_map({"map", text}, {"a"}), {{"a"}, {"b"}, {"c"}}, notices));
    try {
      map.require_whole();
    } catch (const MalformedData&) {
      require(false, "a map that was read is whole");
    }
    const topology::Graph graph(map);
    topology::check_cables(graph);
    topology::Paths paths(graph);
    topology::RoundTerms terms;
    for (int node = 0; node < std::ssize(map.nodes); ++node) {
      if (graph.leaf_of(node) >= 0) terms.adapters.push_back(node);
    }
    topology::plan_rounds(paths, terms);
  });
}

}  // namespace

const std::map<std::string, std::function<bool(const std::string&)>>& fuzz_targets() {
  static const std::map<std::string, std::function<bool(const std::string&)>> targets{
      {"host_list", host_list},     {"arguments", arguments}, {"toml_files", toml_files},
      {"messages", messages},       {"documents", documents}, {"job_logs", job_logs},
      {"tool_output", tool_output}, {"maps", maps},           {"dumps", dumps}};
  return targets;
}

}  // namespace mndiag::test

// libFuzzer's entry. MNDIAG_FUZZ names the target.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const auto& target = mndiag::test::fuzz_targets().at(std::getenv("MNDIAG_FUZZ"));
  target({data, size});
  return 0;
}
