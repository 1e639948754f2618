#pragma once

#include "results/repair/fault.hpp"

namespace mndiag::repair {

struct RepairEvidence {
  // One for each event and host that is named, in the order of the text; one without a host if a failure
  // names none.
  std::vector<HostFault> faults;
  std::size_t hosts = 0;  // How many were tested, or ran the job.
};

// `text` is the JSON of a run, a sweep, a triage, a doctor or an attribution, or watch's events, one a line.
// Throws a usage failure that calls it `name`.
RepairEvidence read_repair_evidence(std::string_view text, const std::string& name);

}  // namespace mndiag::repair
