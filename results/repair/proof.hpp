// Which diagnostic can show that a fault is gone, and whether its report does.
#pragma once

#include "results/checks/fitness.hpp"
#include "results/model/report.hpp"
#include "results/repair/policy.hpp"

namespace mndiag::repair {

struct Verification {
  enum class Outcome {
    passed,
    failed,
    host_is_gone,    // It did not come back, which may also be the head's or the network's doing.
    driver_is_gone,  // It hangs or shows no GPU at all, which may also be a matter of software.
    needs_a_person,  // What is left, no command cures.
    untested,
  };
  Outcome outcome = Outcome::untested;
  std::string reason;
  std::string run;
  bool may_be_starting =
      false;  // It has failed only if that is still so once the host has had time to return.
};

// What the policy's diagnostic for one fault comes to.
struct DiagnosticPlan {
  Backend backend = Backend::cuda;
  std::string workload;
  Dictionary parameters;
  std::size_t hosts = 1;
  bool has_min_bandwidth = false;
  bool has_baseline = false;
  bool is_a_drill = false;
  bool is_refused_to_root = false;
};

// The options of the run that tests this fault's repair.
std::vector<std::string> verification_arguments(const HostFault& fault, const DiagnosticPolicy& policy);

// Why that run's Pass would prove nothing about the fault. Empty if it would.
std::string flaw_in_verification(const HostFault& fault, const DiagnosticPolicy& policy,
                                 const DiagnosticPlan& plan);

// What the report says of the fault's host. A Pass is not enough: the GPU must be there, the fault must not
// show even as a warning, and a slow part must reach the limit that it missed.
Verification judge_verification(const Report& report, HostFault fault,
                                const checks::Expectations& expect = {});

}  // namespace mndiag::repair
