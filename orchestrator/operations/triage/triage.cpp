#include "orchestrator/operations/triage/triage.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "orchestrator/operations/triage/casework.hpp"
#include "orchestrator/operations/triage/rail_runner.hpp"
#include "orchestrator/run/head.hpp"
#include "orchestrator/run/running_runs.hpp"
#include "orchestrator/system/machine.hpp"
#include "results/model/text.hpp"
#include "results/storage/baseline_store.hpp"
#include "results/storage/run_folder.hpp"
#include "results/triage/gpu_nic.hpp"
#include "results/triage/physical.hpp"

namespace mndiag {
namespace {

constexpr std::array all_layers{Layer::scope,   Layer::physical,       Layer::transport,
                                Layer::gpu_nic, Layer::nccl_selection, Layer::collectives};

std::vector<TriagedHost> hosts_of(const TriageRequest& request) {
  std::vector<TriagedHost> hosts;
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

void open_dossier(Casework& work) {
  const TriageRequest& request = work.request;
  const auto state = state_directory(request.run.state_dir);
  if (!request.run.baseline.empty()) work.baseline = load_baseline(state, request.run.baseline);
  Dossier& dossier =
      work.dossier.emplace(request.archive.empty() ? state / "triage" / (work.result.id + ".tar.gz")
                                                   : std::filesystem::absolute(request.archive),
                           work.result.id);
  dossier.add_command(work.result.started, host_name(), request.command_line, "triage.json");
  for (const auto& [name, text] : request.given_files) dossier.add_file("given", name, text);
}

void examine_what_was_saved(Casework& work) {
  const TriageRequest& request = work.request;
  if (request.logged_choices)
    examine_nccl_choices(*request.logged_choices, work.hosts, work.of(Layer::nccl_selection));
  examine_sweeps(request.saved_sweeps,
                 {.least_gb_per_s = least_bandwidth(request.run.criteria, Path::unknown)},
                 work.of(Layer::collectives));
  std::ranges::move(sweep_measurements(request.saved_sweeps), std::back_inserter(work.result.measurements));
}

void note_what_needs_hosts(Casework& work) {
  for (const Layer layer : all_layers) {
    const bool was_saved = (layer == Layer::nccl_selection && work.request.logged_choices) ||
                           (layer == Layer::collectives && !work.request.saved_sweeps.empty());
    if (!was_saved) work.of(layer).missed("it needs the hosts; give --hostList");
  }
}

// The counters are read last, so that the load of every other layer counts.
void work_on_hosts(Casework& work, std::vector<Layer>& unfinished) {
  Onlooker& onlooker = work.onlooker.emplace(work.hosts, work.request.run, [&] {
    work.require_time();
    if (work.on_progress) work.on_progress({"reading the hosts"});
  });
  onlooker.take_first_reading();
  std::erase(unfinished, Layer::scope);
  measure_transport(work);
  std::erase(unfinished, Layer::transport);
  std::erase(unfinished, Layer::gpu_nic);
  measure_collectives(work);
  unfinished = {Layer::physical};
  onlooker.take_last_reading();
  unfinished.clear();
}

void examine_readings(Casework& work) {
  for (const auto& host : work.hosts) {
    if (host.unexamined.empty()) {
      work.result.hosts.push_back({host.name, host.in_job, host.known_good, host.busy, host.hardware.time,
                                   host.software.time_zone, signature_of(host)});
    } else if (host.in_job) {
      for (const Layer layer : all_layers) {
        const bool is_from_log = layer == Layer::nccl_selection && work.request.logged_choices;
        if (layer != Layer::scope && !is_from_log)
          work.of(layer).missed("not examined; see scope", host.name);
      }
    }
  }
  examine_scope(work.hosts, work.request.run.expect.allow_mixed, work.of(Layer::scope));
  for (const auto examine : {examine_ports, examine_links, examine_counters})
    examine(work.hosts, work.of(Layer::physical));
  examine_gpu_nic(work.hosts, work.rail_transfers, work.of(Layer::gpu_nic));
  work.result.differences = differences_among(work.hosts);
}

// Returns what ended it early.
std::optional<Failure> examine_hosts(Casework& work) {
  std::vector<Layer> unfinished(all_layers.begin(), all_layers.end());
  std::optional<Failure> failure;
  try {
    const Descriptor announcement = announce_run(work.result.id);
    work_on_hosts(work, unfinished);
  } catch (const CannotProceed& error) {
    failure = error.failure();
  } catch (const std::exception& error) {
    failure = failure_from({{Stage::launch, "", fmt::format("the head failed: {}", error.what()),
                             "Check the head's limits on open files, processes and memory (ulimit -a)."}});
  }
  work.onlooker.reset();
  for (const Layer layer : unfinished) work.of(layer).missed("the triage ended early");
  if (std::ranges::count(unfinished, Layer::scope) > 0) work.hosts.clear();
  examine_readings(work);
  return failure;
}

void conclude(Casework& work) {
  TriageResult& result = work.result;
  for (const auto& examination : work.examinations) {
    LayerResult& layer = result.layers.emplace_back(examination.conclude());
    if (const auto owner = work.request.owners.find(layer.name); owner != work.request.owners.end())
      layer.owner = owner->second;
  }
  if (work.baseline) result.changes = changes_since(work.baseline->context, work.hosts, result.environment);
  if (work.request.run.expect.backend == Backend::cpu)
    result.notices.emplace_back("This ran on CPUs, and says nothing about GPUs.");
  draw_conclusions(result);
  result.ended = utc_text(std::chrono::system_clock::now());
}

}  // namespace

TriageResult triage(const TriageRequest& request, const OnProgress& on_progress) {
  Casework work{.request = request,
                .on_progress = on_progress,
                .deadline = from_now(Seconds(request.run.timeout_seconds)),
                .result = {.id = new_run_id(),
                           .started = utc_text(std::chrono::system_clock::now()),
                           .environment = forwarded_environment(request.run),
                           .baseline = request.run.baseline,
                           .notices = request.run.notices},
                .examinations = {all_layers.begin(), all_layers.end()},
                .hosts = hosts_of(request)};
  TriageResult& result = work.result;
  try {
    open_dossier(work);
    if (work.hosts.empty()) note_what_needs_hosts(work);
    const auto failure = work.hosts.empty() ? std::nullopt : examine_hosts(work);
    examine_what_was_saved(work);
    conclude(work);
    if (failure) result.set_failure(*failure);
    result.archive = work.dossier->path();
    work.dossier->write(result, work.hosts);
  } catch (const CannotProceed& error) {
    result.archive.clear();
    if (result.failure)
      result.notices.push_back(error.failure().message);
    else
      result.set_failure(error.failure());
  }
  return std::move(result);
}

}  // namespace mndiag
