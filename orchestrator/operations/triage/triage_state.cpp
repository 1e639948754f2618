#include "orchestrator/operations/triage/triage_state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "orchestrator/run/diagnose.hpp"
#include "orchestrator/run/head.hpp"
#include "orchestrator/run/subset.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/text.hpp"
#include "results/triage/run_findings.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag::triage {
namespace {

std::string why_no_gpus(const HostFacts& host) {
  if (!host.inventory.driver_error.empty()) return host.inventory.driver_error;
  const auto gpus = host.gpus();
  if (gpus.empty() || gpus.size() < host.chosen.size()) return "it lacks GPUs of the job";
  const bool unusable =
      std::ranges::any_of(gpus, [](const auto* gpu) { return gpu->mig || !gpu->unreadable.empty(); });
  return unusable ? "a GPU is lost or in MIG mode" : "";
}

bool is_baselined(const TriageState& work, const RunOrder& order) {
  return work.baseline && work.baseline->context.workload == order.workload &&
         work.baseline->context.backend == order.backend;
}

// A baseline of the same workload decides the parameters, so that its figures can be compared.
run::RunRequest request_of(const TriageState& work, const RunOrder& order) {
  run::RunRequest request = work.request_for(order.hosts);
  const bool baselined = is_baselined(work, order);
  if (baselined || order.workload != request.workload) {
    std::erase_if(request.parameters,
                  [](const auto& parameter) { return !parameter.first.starts_with("openmpi."); });
    request.parameters.merge(
        catalogue::resolve_parameters(catalogue::find_workload(order.workload),
                                      baselined ? std::vector<std::string>() : order.parameters)
            .values);
  }
  for (const auto& [name, value] : work.request.transfer_sizes) {
    if (name.starts_with(order.workload + ".")) request.parameters[name] = value;
  }
  if (baselined) {
    for (const auto& [name, value] : work.baseline->context.parameters) request.parameters[name] = value;
    if (order.whole_job) request.baseline = work.baseline->name;
  }
  if (!order.whole_job)
    request.criteria = {.tolerated = request.criteria.tolerated, .fail_on = request.criteria.fail_on};
  request.workload = order.workload;
  request.discovers_topology &= catalogue::traits_of(order.workload).uses_map;
  request.expect.backend = order.backend;
  if (order.backend == Backend::cpu && order.layer == Layer::transport) {
    for (auto& host : request.hosts) host = {host.name};
  }
  if (order.backend == Backend::cuda) request.environment.emplace("NCCL_DEBUG_SUBSYS", "ENV,NET");
  return request;
}

std::string command_for(const run::RunRequest& request) {
  std::vector<std::string> arguments{"mndiag",
                                     "--hostList",
                                     host_list_text(request.hosts),
                                     "--run",
                                     request.workload,
                                     "--backend",
                                     std::string(name_of(request.expect.backend)),
                                     "--allow-mixed"};
  for (const auto& setting : catalogue::parameter_settings(request.parameters))
    arguments.insert(arguments.end(), {"-p", setting});
  for (const auto& [name, value] : run::forwarded_environment(request))
    arguments.insert(arguments.end(), {"--env", name + "=" + value});
  if (catalogue::traits_of(request.workload).uses_map)
    arguments.insert(arguments.end(), {"--topology", request.discovers_topology ? "auto" : "topology.csv"});
  if (!request.baseline.empty()) arguments.insert(arguments.end(), {"--baseline", request.baseline});
  return shell_command(arguments);
}

Report run_watched(TriageState& work, const run::RunRequest& request, const std::string& what) {
  work.require_time();
  Report report = run::diagnose(request, [&](const run::Progress& progress) {
    if (progress.step == "measuring" && request.expect.backend == Backend::cuda)
      work.sampler->sample_under_load(request.hosts);
    work.sampler->keep_in_touch();
    if (work.on_progress)
      work.on_progress({what + ": " + progress.step, progress.fraction, progress.seconds_left});
  });
  work.archive->add_command(report.run.started, os::host_name(), command_for(request),
                            "runs/" + report.run.id);
  if (!report.run.dir.empty()) {
    work.archive->add_run(report.run.dir);
    work.result.runs.push_back(report.run.id);
  }
  if (report.failure && report.failure->stage == Stage::cleanup) throw CannotProceed(*report.failure);
  work.require_time();
  return report;
}

void note_libraries(const Report& report, std::vector<HostFacts>& hosts) {
  std::map<std::string, const Dictionary*> libraries;
  for (const auto& host : report.hosts) libraries[host.name] = &host.libraries;
  for (auto& host : hosts) {
    if (!libraries.contains(host.name)) continue;
    for (const auto& [library, release] : *libraries.at(host.name))
      host.software.versions["mndiag's " + library] = release;
  }
}

}  // namespace

void TriageState::require_time() const {
  if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
  if (os::Clock::now() < deadline) return;
  throw CannotProceed(Stage::timeout,
                      fmt::format("the triage did not finish within {} s", request.run.timeout_seconds),
                      "Raise --timeout, or give --passive.");
}

std::vector<const HostFacts*> TriageState::loadable_hosts(Layer layer, bool need_gpus) {
  std::vector<const HostFacts*> loadable;
  for (const auto* host : job_hosts(hosts)) {
    const std::string why_not = request.passive       ? "not loaded, as --passive asks"
                                : !host->busy.empty() ? "busy, as " + host->busy
                                : need_gpus           ? why_no_gpus(*host)
                                                      : "";
    if (why_not.empty())
      loadable.push_back(host);
    else
      of(layer).missed(why_not, host->name);
  }
  return loadable;
}

run::RunRequest TriageState::request_for(const std::vector<const HostFacts*>& some) const {
  std::vector<HostChoice> choices;
  for (const auto* host : some) choices.push_back({host->name, host->chosen, !host->chosen.empty()});
  run::RunRequest run = run::subset_request(request.run, std::move(choices), "triage", result.id);
  run.expect.allow_mixed = true;  // Differences are the scope layer's business.
  run.timeout_seconds = os::Seconds(deadline - os::Clock::now()).count();
  run.baseline.clear();
  return run;
}

void TriageState::note_load(const std::vector<const HostFacts*>& loaded) {
  for (const auto* host : loaded) hosts[host - hosts.data()].was_loaded = true;
}

Report run_for_layer(TriageState& work, const RunOrder& order) {
  run::RunRequest request = request_of(work, order);
  Report report = run_watched(work, request, order.what);
  if (!request.baseline.empty() && report.failure && report.failure->stage == Stage::usage) {
    work.of(order.layer).missed("the baseline's figures could not be used: " + report.failure->message);
    request.baseline.clear();
    report = run_watched(work, request, order.what);
  }
  const bool log_is_read = order.layer == Layer::collectives && !work.request.logged_choices;
  if (hand_over_findings(report, order.what,
                         {work.of(order.layer), work.of(Layer::physical),
                          log_is_read ? nullptr : &work.of(Layer::nccl_selection)}))
    work.note_load(order.hosts);
  if (order.backend == Backend::cuda) note_libraries(report, work.hosts);
  return report;
}

}  // namespace mndiag::triage
