// A Slurm job may have only some of a host's GPUs. Where cgroups hide the others, the driver numbers the
// job's from zero, while mndiag's ids are always those of the unconfined host.
#pragma once

#include "results/model/inventory.hpp"

namespace mndiag::agent {

// Slurm's numbers of the GPUs that this process's job has on this host. Empty if Slurm has not said.
std::vector<int> gpus_of_own_job();

// The PCI addresses of all of the host's GPUs, which no cgroup hides. Empty if the driver does not list them.
std::vector<std::string> addresses_of_all_gpus();

// Leaves the job's GPUs, under the host's ids. If one of them is missing it leaves none, and says so.
void keep_job_gpus(Inventory& inventory, const std::vector<int>& granted,
                   std::vector<std::string> all_addresses);

}  // namespace mndiag::agent
