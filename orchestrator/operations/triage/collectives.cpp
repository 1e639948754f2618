#include <algorithm>
#include <numeric>
#include <set>

#include "orchestrator/operations/triage/triage_state.hpp"
#include "orchestrator/system/machine.hpp"
#include "results/model/text.hpp"

namespace mndiag::triage {
namespace {

// The small sweeps show what sound hosts can do, so those already under suspicion go last.
void put_suspects_last(std::vector<const HostFacts*>& hosts, const LayerResult& transport) {
  std::set<std::string> suspects;
  for (const auto& finding : transport.findings) suspects.insert(finding.hosts.begin(), finding.hosts.end());
  std::ranges::stable_partition(hosts, [&](const auto* host) { return !suspects.contains(host->name); });
}

// A GPU sends through one rail.
double rate_of_rails(const HostFacts& host, std::span<const RailTransfer> transfers) {
  std::map<const RdmaPort*, double> best;
  for (const auto& [from, to, result] : transfers) {
    if (from.host == &host) best[from.port] = std::max(best[from.port], result.gb_per_s);
  }
  std::vector<double> rates;
  for (const auto& [port, rate] : best) rates.push_back(rate);
  std::ranges::sort(rates, std::greater());
  rates.resize(host.gpus().size());
  return std::accumulate(rates.begin(), rates.end(), 0.0);
}

void examine_own_log(TriageState& work, const Report& report) {
  Examination& selection = work.of(Layer::nccl_selection);
  if (report.failure) return selection.missed("NCCL could not be run: " + report.failure->message);
  NcclLogReader reader;
  std::error_code unreadable;
  for (const auto& log :
       std::filesystem::directory_iterator(std::filesystem::path(report.run.dir) / "logs", unreadable))
    reader.read(os::read_small_file(log.path()));
  examine_nccl_choices(reader.choices(), work.hosts, selection);
}

std::size_t devices_of(const HostFacts& host) {
  return host.chosen.empty() ? host.inventory.devices.size() : host.chosen.size();
}

}  // namespace

void measure_collectives(TriageState& work) {
  const Backend backend = work.request.run.expect.backend;
  const bool on_gpus = backend == Backend::cuda;
  const bool reads_log = on_gpus && !work.request.logged_choices;
  Examination& collectives = work.of(Layer::collectives);
  if (reads_log) work.loadable_hosts(Layer::nccl_selection, true);
  if (!on_gpus)
    work.of(Layer::nccl_selection)
        .does_not_apply("the cpu back end does not use NCCL; --nccl-log reads a job's log");
  auto hosts = work.loadable_hosts(Layer::collectives, on_gpus);
  if (hosts.empty()) return;
  put_suspects_last(hosts, work.of(Layer::transport).conclude());

  std::vector<SizeSweep> sweeps;
  for (const std::size_t count :
       std::set<std::size_t>{1, std::min<std::size_t>(2, hosts.size()), hosts.size()}) {
    if (count == 1 && devices_of(*hosts.front()) == 1) {
      collectives.does_not_apply("one device has nobody to exchange data with");
      continue;
    }
    const Report report =
        run_for_layer(work, {.layer = Layer::collectives,
                             .what = "collectives on " + count_of(count, "host"),
                             .workload = "nccl",
                             .backend = backend,
                             .hosts = {hosts.begin(), hosts.begin() + static_cast<std::ptrdiff_t>(count)},
                             .whole_job = count == hosts.size()});
    if (reads_log && count == hosts.size()) examine_own_log(work, report);
    std::ranges::move(sweeps_in(report), std::back_inserter(sweeps));
  }
  std::ranges::move(sweep_measurements(sweeps), std::back_inserter(work.result.measurements));
  examine_sweeps(sweeps, {.between_hosts_gb_per_s = rate_of_rails(*hosts.front(), work.rail_transfers)},
                 collectives);
}

}  // namespace mndiag::triage
