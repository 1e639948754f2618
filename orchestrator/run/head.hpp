// What a run takes from the head's own environment.
#pragma once

#include <filesystem>

#include "orchestrator/run/request.hpp"

namespace mndiag::run {

std::filesystem::path state_directory(const std::string& chosen);

// The head's NCCL_* and UCX_* variables, and over them those of --env.
Dictionary forwarded_environment(const RunRequest& request);

// Set in a head that the service has started. The service alone decides whether root may run.
inline constexpr const char* served_variable = "MNDIAG_SERVED";

bool root_is_allowed(const RunRequest& request);
// Throws an authorization failure if this is root, and that is not allowed.
void require_permission(const RunRequest& request);

// Where mpirun should be: as DCGM_MNDIAG_MPIRUN_PATH says, in the bundle, or on PATH. It may not exist.
std::string mpirun_path();

struct Mpirun {
  std::string path;
  int major_version = 0;
  std::string version;
};
// "4.1.4" from what mpirun says to --version. Empty if it is not Open MPI's.
std::string open_mpi_version(std::string_view said);
// Throws an executable failure unless it is Open MPI's.
Mpirun find_mpirun();

}  // namespace mndiag::run
