// The state of a triage, which its steps share.
#pragma once

#include <array>

#include "orchestrator/operations/triage/host_sampler.hpp"
#include "orchestrator/operations/triage/triage.hpp"
#include "orchestrator/operations/triage/triage_archive.hpp"
#include "results/baselines/baseline.hpp"
#include "results/triage/rails.hpp"

namespace mndiag::triage {

struct TriageState {
  const TriageRequest& request;
  const run::OnProgress& on_progress;
  os::Clock::time_point deadline;
  TriageResult result;
  std::vector<Examination> examinations;  // By layer.
  std::vector<HostFacts> hosts;
  std::optional<baselines::Baseline> baseline;
  std::optional<TriageArchive> archive;
  std::optional<HostSampler> sampler;
  std::vector<RailTransfer> rail_transfers;
  Topology discovered_map;

  Examination& of(Layer layer) { return examinations.at(static_cast<std::size_t>(layer)); }

  // Throws CannotProceed after a signal or the deadline.
  void require_time() const;
  // The hosts that may be loaded. `layer` is told why the others may not.
  std::vector<const HostFacts*> loadable_hosts(Layer layer, bool need_gpus);
  // The user's request, for these hosts and the time that is left.
  [[nodiscard]] run::RunRequest request_for(const std::vector<const HostFacts*>& some) const;
  void note_load(const std::vector<const HostFacts*>& loaded);
};

struct RunOrder {
  Layer layer = Layer::transport;
  std::string what;  // For messages, as "transfers over IP".
  std::string workload;
  Backend backend = Backend::cuda;
  std::vector<std::string> parameters;
  std::vector<const HostFacts*> hosts;
  bool whole_job = true;  // Only then do a baseline and --min-bandwidth apply.
};

// Runs a workload, and gives its findings to the layers. Throws CannotProceed only if the triage must end.
Report run_for_layer(TriageState& work, const RunOrder& order);

// The steps that load the hosts.
void measure_transport(TriageState& work);
void measure_collectives(TriageState& work);

}  // namespace mndiag::triage
