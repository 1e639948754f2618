// Failed jobs that were put down to a host. They are in the history database, but come from no run folder, so
// a rebuild leaves them as they are.
#pragma once

#include "results/attribution/attribution.hpp"
#include "results/storage/database.hpp"

namespace mndiag::storage {

const Schema& diagnoses_schema();

// Enters the diagnosis for each host that is responsible or suspect; with neither, it enters nothing. `job`
// identifies the attempt, such as by its Slurm id or its logs' paths: diagnosing it again replaces the entry,
// so that one failure is counted once. Throws DatabaseError.
void record_diagnosis(const std::filesystem::path& state_dir, const std::string& job,
                      const attribution::Attribution& attribution);

}  // namespace mndiag::storage
