// A trivial MPI job, launched as a run would be, with one rank on each host and no GPU.
#pragma once

#include "orchestrator/operations/doctor/checks.hpp"
#include "results/model/records.hpp"

namespace mndiag::doctor {

struct MpiTrial {
  Results hosts;
  std::optional<Check> untraced;  // A failure that sets no host apart.
};

// `fit` says which hosts take part. One that keeps the job from starting is left out of another attempt.
MpiTrial try_mpi(const Checkup& found, const std::vector<bool>& fit, const run::Mpirun& mpirun,
                 const run::OnProgress& on_progress);

// From the records of a job in which each rank tried its two neighbours in the ring of `hosts`.
Results judge_ring(const std::vector<std::string>& hosts, const std::vector<Record>& records);

}  // namespace mndiag::doctor
