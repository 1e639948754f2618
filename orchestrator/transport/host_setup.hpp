// Questions about how a host is set up. None of them touches a GPU.
#pragma once

#include <cstdint>

#include "orchestrator/transport/protocol.hpp"

namespace mndiag::transport {

// An absent value could not be read.
struct HostSetup {
  std::string mpirun_says;  // To --version.
  std::string mpirun_error;
  std::string nccl_version;

  Dictionary pci_gpus;  // Each one's kernel driver, by its address.
  int nvswitches = 0;

  // Absent where other users' processes are hidden.
  std::optional<bool> fabric_manager_runs;
  std::optional<bool> imex_runs;
  std::string imex_state;  // As nvidia-imex-ctl gives it, such as READY.
  std::vector<int> imex_channels;
  std::optional<int> imex_channel;  // The lowest that this user may open, which is the one that CUDA takes.

  std::optional<std::uint64_t> lockable_bytes;  // Absent if there is no limit.
  std::string shm_error;
  std::uint64_t shm_bytes = 0;
  std::uint64_t shm_free_bytes = 0;
  std::string call_back_error;
  MNDIAG_FIELDS(mpirun_says, mpirun_error, nccl_version, pci_gpus, nvswitches, fabric_manager_runs, imex_runs,
                imex_state, imex_channels, imex_channel, lockable_bytes, shm_error, shm_bytes, shm_free_bytes,
                call_back_error)
};

struct SetupQuestion {
  using Answer = HostSetup;
  message::Survey survey;
  std::string mpirun;
  // Where the head listens, for the host to connect to as Open MPI's daemon would. Empty for no attempt.
  std::string call_back_address;
  int call_back_port = 0;
  MNDIAG_MESSAGE(setup, survey, mpirun, call_back_address, call_back_port)
};

struct ProgramQuestion {
  struct Answer {
    std::string error;  // Why this user cannot run it.
    MNDIAG_FIELDS(error)
  };
  std::string path;
  MNDIAG_MESSAGE(program, path)
};

struct ClockQuestion {
  struct Answer {
    double seconds = 0;  // Since 1970.
    MNDIAG_FIELDS(seconds)
  };
  MNDIAG_MESSAGE(clock, )
};

}  // namespace mndiag::transport
