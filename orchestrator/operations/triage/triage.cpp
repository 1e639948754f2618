#include "orchestrator/operations/triage/triage.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "orchestrator/operations/triage/rail_runner.hpp"
#include "orchestrator/operations/triage/triage_state.hpp"
#include "orchestrator/run/head.hpp"
#include "orchestrator/run/history_entry.hpp"
#include "orchestrator/run/running_runs.hpp"
#include "orchestrator/system/machine.hpp"
#include "results/model/text.hpp"
#include "results/rendering/csv.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/document_reader.hpp"
#include "results/storage/baseline_store.hpp"
#include "results/storage/files.hpp"
#include "results/storage/history.hpp"
#include "results/storage/run_folder.hpp"
#include "results/triage/gpu_nic.hpp"
#include "results/triage/physical.hpp"
#include "results/triage/triage_views.hpp"

namespace mndiag::triage {
namespace {

constexpr std::array all_layers{Layer::scope,   Layer::physical,       Layer::transport,
                                Layer::gpu_nic, Layer::nccl_selection, Layer::collectives};

std::vector<HostFacts> hosts_of(const TriageRequest& request) {
  std::vector<HostFacts> hosts;
  std::map<std::string, std::size_t> positions;
  for (const auto& host : request.run.hosts) {
    positions[lower_case(host.name)] = hosts.size();
    hosts.push_back({.name = host.name, .chosen = host.devices});
  }
  for (const auto& host : request.known_good) {
    const auto [position, is_new] = positions.try_emplace(lower_case(host.name), hosts.size());
    if (is_new) hosts.push_back({.name = host.name, .in_job = false, .chosen = host.devices});
    hosts[position->second].known_good = true;
  }
  return hosts;
}

void open_archive(TriageState& work) {
  const TriageRequest& request = work.request;
  const auto state = run::state_directory(request.run.state_dir);
  if (!request.run.baseline.empty()) work.baseline = storage::load_baseline(state, request.run.baseline);
  TriageArchive& archive =
      work.archive.emplace(request.archive.empty() ? state / "triage" / (work.result.id + ".tar.gz")
                                                   : std::filesystem::absolute(request.archive),
                           work.result.id);
  archive.add_command(work.result.started, os::host_name(), request.command_line, "triage.json");
  for (const auto& [name, text] : request.given_files) archive.add_file("given", name, text);
  if (!request.run.topology.empty())
    archive.add_file("given", "topology.csv", rendering::cable_list_text(request.run.topology));
}

void examine_what_was_saved(TriageState& work) {
  const TriageRequest& request = work.request;
  if (request.logged_choices)
    examine_nccl_choices(*request.logged_choices, work.hosts, work.of(Layer::nccl_selection));
  examine_sweeps(request.saved_sweeps, {.least_gb_per_s = request.run.criteria.least_gb_per_s(Path::unknown)},
                 work.of(Layer::collectives));
  std::ranges::move(sweep_measurements(request.saved_sweeps), std::back_inserter(work.result.measurements));
}

void note_what_needs_hosts(TriageState& work) {
  for (const Layer layer : all_layers) {
    const bool was_saved = (layer == Layer::nccl_selection && work.request.logged_choices) ||
                           (layer == Layer::collectives && !work.request.saved_sweeps.empty());
    if (!was_saved) work.of(layer).missed("it needs the hosts; give --hostList");
  }
}

// The counters are read last, so that the load of every other layer counts.
void work_on_hosts(TriageState& work, std::vector<Layer>& unfinished) {
  HostSampler& sampler = work.sampler.emplace(work.hosts, work.request.run, [&] {
    work.require_time();
    if (work.on_progress) work.on_progress({"reading the hosts"});
  });
  sampler.take_first_reading();
  std::erase(unfinished, Layer::scope);
  measure_transport(work);
  std::erase(unfinished, Layer::transport);
  std::erase(unfinished, Layer::gpu_nic);
  measure_collectives(work);
  unfinished = {Layer::physical};
  sampler.take_last_reading();
  unfinished.clear();
}

void examine_readings(TriageState& work) {
  for (const auto& host : work.hosts) {
    if (host.unexamined.empty()) {
      work.result.hosts.push_back({host.name, host.in_job, host.known_good, host.busy, host.hardware.time,
                                   host.software.time_zone, signature_of(host)});
      for (const auto& device : host.inventory.devices) {
        if (host.is_chosen(device))
          work.result.hosts.back().devices.push_back({device.id, device.uuid, device.model, device.serial});
      }
    } else if (host.in_job) {
      for (const Layer layer : all_layers) {
        const bool is_from_log = layer == Layer::nccl_selection && work.request.logged_choices;
        if (layer != Layer::scope && !is_from_log)
          work.of(layer).missed("not examined; see scope", host.name);
      }
    }
  }
  examine_scope(work.hosts, work.request.run.expect.allow_mixed, work.of(Layer::scope));
  const Topology& given = work.request.run.topology;
  examine_ports_by_map(work.hosts, given.empty() ? work.discovered_map : given, work.of(Layer::physical));
  for (const auto examine : {examine_gpus, examine_counters}) examine(work.hosts, work.of(Layer::physical));
  examine_gpu_nic(work.hosts, work.rail_transfers, work.of(Layer::gpu_nic));
  work.result.differences = differences_among(work.hosts);
}

// Returns what ended it early.
std::optional<Failure> examine_hosts(TriageState& work) {
  std::vector<Layer> unfinished(all_layers.begin(), all_layers.end());
  std::optional<Failure> failure;
  try {
    const os::Descriptor announcement = run::announce_run(work.result.id);
    work_on_hosts(work, unfinished);
  } catch (const CannotProceed& error) {
    failure = error.failure();
  } catch (const std::exception& error) {
    failure = failure_from({{Stage::launch, "", fmt::format("the head failed: {}", error.what()),
                             "Check the head's limits on open files, processes and memory (ulimit -a)."}});
  }
  work.sampler.reset();
  for (const Layer layer : unfinished) work.of(layer).missed("the triage ended early");
  if (std::ranges::count(unfinished, Layer::scope) > 0) work.hosts.clear();
  examine_readings(work);
  return failure;
}

void note_unused_minimums(const Criteria& criteria, TriageResult& result) {
  for (const auto& minimum : criteria.min_bandwidths) {
    const auto matches = [&](const Measurement& figure) {
      return criteria.minimum_for(figure.path) == &minimum;
    };
    if (std::ranges::any_of(result.measurements, matches)) continue;
    result.notices.push_back(fmt::format("--min-bandwidth {}{} matched no measurement, so it tested nothing.",
                                         minimum.path ? fmt::format("{}=", name_of(*minimum.path)) : "",
                                         minimum.gb_per_s));
  }
}

// For the history and for repair. The archive is what the user asked for, so trouble here is only a notice.
void store(const run::RunRequest& request, TriageResult& result) {
  const auto state = run::state_directory(request.state_dir);
  const Json document = triage_document(result);
  try {
    create_directories(state / "triage" / result.id);
    storage::write_atomically(state / "triage" / result.id / "result.json",
                              rendering::document_text(document));
    Report report = rendering::report_from_triage(document);
    report.run.dir = state / "triage" / result.id;
    storage::History(state).enter(report, "triage");
  } catch (const storage::DatabaseError& error) {
    result.notices.push_back(run::history_notice(error));
  } catch (const std::system_error& error) {
    result.notices.push_back(fmt::format("The result is not in the history: {}.", error.what()));
  }
}

void conclude(TriageState& work) {
  TriageResult& result = work.result;
  for (const auto& examination : work.examinations) {
    LayerResult& layer = result.layers.emplace_back(examination.conclude());
    if (const auto owner = work.request.owners.find(layer.name); owner != work.request.owners.end())
      layer.owner = owner->second;
  }
  if (work.baseline) result.changes = changes_since(work.baseline->context, work.hosts, result.environment);
  if (work.request.run.expect.backend == Backend::cpu)
    result.notices.emplace_back("This ran on CPUs, and says nothing about GPUs.");
  note_unused_minimums(work.request.run.criteria, result);
  draw_conclusions(result);
  result.ended = utc_text(std::chrono::system_clock::now());
}

}  // namespace

TriageResult triage(const TriageRequest& request, const run::OnProgress& on_progress) {
  TriageState work{.request = request,
                   .on_progress = on_progress,
                   .deadline = os::from_now(os::Seconds(request.run.timeout_seconds)),
                   .result = {.id = storage::new_run_id(),
                              .started = utc_text(std::chrono::system_clock::now()),
                              .environment = run::forwarded_environment(request.run),
                              .baseline = request.run.baseline,
                              .notices = request.run.notices,
                              .backend = request.run.expect.backend},
                   .hosts = hosts_of(request)};
  for (const Layer layer : all_layers)
    work.examinations.emplace_back(layer, request.run.criteria, request.run.expect.backend);
  TriageResult& result = work.result;
  try {
    open_archive(work);
    if (work.hosts.empty()) note_what_needs_hosts(work);
    const auto failure = work.hosts.empty() ? std::nullopt : examine_hosts(work);
    examine_what_was_saved(work);
    conclude(work);
    if (failure) result.set_failure(*failure);
    result.archive = work.archive->path();
    if (!result.hosts.empty()) store(request.run, result);
    work.archive->write(result, work.hosts);
  } catch (const CannotProceed& error) {
    result.archive.clear();
    if (result.failure)
      result.notices.push_back(error.failure().message);
    else
      result.set_failure(error.failure());
  }
  return std::move(result);
}

}  // namespace mndiag::triage
