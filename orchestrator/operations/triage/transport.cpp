#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "orchestrator/operations/triage/rail_runner.hpp"
#include "orchestrator/operations/triage/triage_state.hpp"
#include "orchestrator/run/head.hpp"
#include "results/model/text.hpp"
#include "results/triage/run_findings.hpp"

namespace mndiag::triage {
namespace {

using SomeHosts = std::vector<const HostFacts*>;

void measure_rails(TriageState& work, const SomeHosts& hosts) {
  Examination& transport = work.of(Layer::transport);
  const auto rounds = plan_rails(hosts, transport);
  if (rounds.empty()) return;
  if (geteuid() == 0 && !run::root_is_allowed(work.request.run))
    return transport.missed("ib_write_bw is not run as root without --allow-run-as-root");
  const run::OnProgress on_progress = [&](const run::Progress& progress) {
    work.require_time();
    work.sampler->keep_in_touch();
    if (work.on_progress) work.on_progress(progress);
  };
  try {
    run_rails(work.request_for(hosts), hosts, rounds, on_progress, *work.archive, work.rail_transfers);
  } catch (const CannotProceed& error) {
    work.require_time();
    return transport.missed("ib_write_bw could not be run: " + error.failure().message);
  }
  examine_rails(work.rail_transfers, work.request.run.criteria.least_gb_per_s(Path::rdma), transport);
  std::ranges::move(rail_measurements(work.rail_transfers), std::back_inserter(work.result.measurements));
  for (const auto& [from, to, result] : work.rail_transfers) {
    if (result.outcome == RailOutcome::measured) work.note_load({from.host, to.host});
  }
}

void measure_pairs(TriageState& work, const SomeHosts& hosts, Backend backend, const std::string& what) {
  const Report report = run_for_layer(
      work, {.what = what,
             .workload = "mnnvbandwidth",
             .backend = backend,
             .parameters = {"testcase=multinode_device_to_device_memcpy_write_ce", "testSamples=1"},
             .hosts = hosts});
  if (report.failure) return;
  work.of(Layer::transport).checked(fmt::format("{} at a median of {:.3g} GB/s", what, median_rate(report)));
  std::ranges::copy_if(report.measurements, std::back_inserter(work.result.measurements),
                       [](const Measurement& figure) { return !figure.to.empty(); });
}

// Returns the hosts that no fault among the switches affects. Tests of pairs would fail the others for it.
SomeHosts measure_fabric(TriageState& work, SomeHosts hosts) {
  const Backend backend = work.request.run.expect.backend;
  const SomeHosts able = work.loadable_hosts(Layer::transport, backend == Backend::cuda);
  if (able.size() < 2) return hosts;
  const char* const what = "transfers by the network's map";
  const Report report = run_for_layer(work, {.what = what,
                                             .workload = "fabric",
                                             .backend = backend,
                                             .parameters = {"time_to_run=5"},
                                             .hosts = able});
  work.discovered_map = report.topology;
  std::ranges::copy(report.notices, std::back_inserter(work.result.notices));
  if (report.coverage.measured > 0) work.of(Layer::transport).checked(what);
  for (const auto& finding : report.findings) {
    if (!finding.is_among_switches() ||
        (finding.severity == Severity::warning && finding.code != FaultCode::slow_transfer))
      continue;
    std::erase_if(hosts, [&](const HostFacts* host) {
      const bool is_behind = std::ranges::count(finding.hosts, host->name) > 0;
      if (is_behind)
        work.of(Layer::transport)
            .missed("its own adapters were not tested, as it is behind a fault", host->name);
      return is_behind;
    });
  }
  return hosts;
}

// Those whose rails can be measured.
SomeHosts with_rails(const SomeHosts& hosts, Examination& transport) {
  SomeHosts able;
  for (const auto* host : hosts) {
    if (host->hardware.active_rails().empty()) continue;
    if (host->software.perftest.empty()) {
      transport.missed("RDMA was not tested, as ib_write_bw is not on the PATH; install perftest",
                       host->name);
    } else {
      able.push_back(host);
    }
  }
  return able;
}

std::map<std::string, SomeHosts> nvlink_domains(const SomeHosts& hosts) {
  std::map<std::string, SomeHosts> domains;
  for (const auto* host : hosts) {
    const auto gpus = host->gpus();
    if (!gpus.empty() && !gpus.front()->fabric_domain.empty())
      domains[gpus.front()->fabric_domain].push_back(host);
  }
  return domains;
}

}  // namespace

void measure_transport(TriageState& work) {
  Examination& transport = work.of(Layer::transport);
  if (work.request.run.hosts.size() == 1)
    return transport.does_not_apply("one host sends nothing over a network");
  SomeHosts hosts = work.loadable_hosts(Layer::transport, false);
  if (work.request.run.has_map() && hosts.size() > 1) hosts = measure_fabric(work, std::move(hosts));
  if (hosts.size() == 1) transport.missed("no other host is free to be its partner", hosts.front()->name);
  if (hosts.size() < 2) return;

  const SomeHosts on_rails = with_rails(hosts, transport);
  measure_rails(work, on_rails);
  if (on_rails.size() < hosts.size() || work.rail_transfers.empty())
    measure_pairs(work, hosts, Backend::cpu, "host-memory transfers over IP");
  for (const auto& [domain, members] : nvlink_domains(hosts)) {
    if (members.size() > 1)
      measure_pairs(work, members, Backend::cuda, "GPU transfers over the NVLink fabric");
  }
}

}  // namespace mndiag::triage
