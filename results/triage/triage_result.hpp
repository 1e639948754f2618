// The result of a triage. Every output is a rendering of this.
#pragma once

#include "results/baselines/context.hpp"
#include "results/triage/scope.hpp"

namespace mndiag::triage {

struct DeviceIdentity {
  int id = 0;
  std::string uuid;
  std::string model;
  std::string serial;
  MNDIAG_FIELDS(id, uuid, model, serial)
};

struct HostSignature {
  std::string hostname;
  bool in_job = true;
  bool known_good = false;
  std::string busy;
  std::string time;
  std::string time_zone;
  Dictionary signature;
  std::vector<DeviceIdentity> devices;  // The job's.
  MNDIAG_FIELDS(hostname, in_job, known_good, busy, time, time_zone, signature, devices)
};

struct TriageResult {
  std::string id;
  std::string started;
  std::string ended;
  std::string archive;
  std::optional<Status> status;  // Absent exactly when there is a failure.
  std::optional<Failure> failure;
  std::optional<std::string> first_bad_layer;
  bool isolated = false;  // Every layer below the first bad one passed, or does not apply.
  std::vector<LayerResult> layers;
  std::vector<std::string> next_steps;
  std::vector<std::string> tuning;
  std::vector<std::string> rollback;
  std::vector<HostSignature> hosts;
  Dictionary environment;  // What the ranks were given.
  std::vector<HostDifference> differences;
  std::string baseline;
  std::vector<baselines::Difference> changes;  // Since the baseline.
  std::vector<Measurement> measurements;
  std::vector<std::string> runs;
  std::vector<std::string> notices;
  Backend backend = Backend::cuda;
  std::optional<Verdict> verdict;  // Only with a rendering failure. It has no hosts.
  MNDIAG_FIELDS(backend, id, started, ended, archive, status, failure, first_bad_layer, isolated, layers,
                next_steps, tuning, rollback, hosts, environment, differences, baseline, changes,
                measurements, runs, notices, verdict)

  // Withdraws the verdict, and keeps what was found.
  void set_failure(Failure cause);
};

// Derives the verdict and the advice from the layers, the differences and the changes.
void draw_conclusions(TriageResult& result);

// As far as a baseline's context has the same: the hosts' versions, their GPUs and the ranks' environment.
std::vector<baselines::Difference> changes_since(const baselines::Context& baseline, HostSpan hosts,
                                                 const Dictionary& environment);

}  // namespace mndiag::triage
