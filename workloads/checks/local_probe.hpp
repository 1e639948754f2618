#pragma once

#include "workloads/checks/verified_gemm.hpp"

namespace mndiag::workload {

// A short test that involves no other device, to tell a broken device from one that waited for it.
// Its memory is allocated in advance, since allocating may block once something has gone wrong.
class LocalProbe {
 public:
  explicit LocalProbe(Rank& rank);

  // Passes if the device finishes what it was given earlier, and then multiplies and copies correctly.
  // Throws DeviceError.
  record::Probe run(Seconds time_limit);

 private:
  void multiply_and_copy();

  Rank& rank_;
  Lane lane_;
  VerifiedGemm gemm_;
  BatchTally gemm_tally_;
  BatchTally copy_tally_;
  Buffer source_;
  Buffer destination_;
};

}  // namespace mndiag::workload
