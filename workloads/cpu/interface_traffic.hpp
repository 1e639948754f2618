#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace mndiag::workload::cpu {

// MPI does not say which adapters it uses, but the host's counters show where the data went.
class InterfaceTraffic {
 public:
  // Those that have sent at least a quarter of what the busiest has since this was made, as eth0 or mlx5_0:1.
  [[nodiscard]] std::vector<std::string> busiest() const;

 private:
  static std::map<std::string, std::uint64_t> bytes_sent();

  std::map<std::string, std::uint64_t> before_ = bytes_sent();
};

}  // namespace mndiag::workload::cpu
