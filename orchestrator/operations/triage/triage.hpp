// Finds the first layer at which a slow cluster breaks.
#pragma once

#include "orchestrator/run/request.hpp"
#include "results/triage/nccl_choices.hpp"
#include "results/triage/size_sweep.hpp"
#include "results/triage/triage_result.hpp"

namespace mndiag::triage {

// What the archive keeps of a file that the user gave.
struct GivenFile {
  std::string name;
  std::string text;
  MNDIAG_FIELDS(name, text)
};

struct TriageRequest {
  // Its workload is nccl, and its timeout is the whole triage's. Without hosts, only what was saved is
  // judged.
  run::RunRequest run;
  std::vector<HostChoice> known_good;
  bool passive = false;
  std::optional<std::vector<NcclChoices>> logged_choices;  // They stand in for those of triage's own run.
  std::vector<SizeSweep> saved_sweeps;
  std::vector<GivenFile> given_files;
  Dictionary owners;    // By layer.
  std::string archive;  // Empty for a file in the state directory.
  std::string command_line;
  Dictionary transfer_sizes;  // Parameters of the transport layer's workloads, by full name.
  MNDIAG_FIELDS(run, known_good, passive, logged_choices, saved_sweeps, given_files, owners, archive,
                command_line, transfer_sizes)
};

// With this machine as the head. A host's problems are results. Whatever ends it early, what was found is
// kept and archived.
TriageResult triage(const TriageRequest& request, const run::OnProgress& on_progress);

}  // namespace mndiag::triage
