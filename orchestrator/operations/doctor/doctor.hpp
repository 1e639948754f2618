// Checks what a run needs, on all hosts at once, without loading or reserving a GPU.
#pragma once

#include "orchestrator/run/request.hpp"

namespace mndiag::doctor {

struct DoctorRequest {
  run::RunRequest run;  // The run to prepare for. Its start-up limit is that of the trivial MPI job.
  double max_clock_skew = 2;
  MNDIAG_FIELDS(run, max_clock_skew)
};

struct Check {
  std::string name;
  std::string host;
  Status status = Status::Skip;  // Skip means that it could not be checked.
  std::string message;
  std::string next_step;
  bool warning = false;           // It passed, but something deserves a look.
  std::optional<FaultCode> code;  // Of what is wrong.
  MNDIAG_FIELDS(name, host, status, message, next_step, warning, code)
};

struct DoctorResult {
  Backend backend = Backend::cuda;
  Status status = Status::Skip;
  std::vector<Check> checks;  // The head's, and then each host's.
  std::vector<std::string> notices;
  std::vector<Finding> findings;  // What the checks show, as other commands report it.
  std::string id;
  std::string ended;
  MNDIAG_FIELDS(backend, status, checks, notices, findings, id, ended)
};

// A host's problems are results. It throws CannotProceed only if it is interrupted, or may not run as root.
DoctorResult doctor(const DoctorRequest& request, const run::OnProgress& on_progress);

}  // namespace mndiag::doctor
