#pragma once

#include <string_view>

#include "results/model/vocabulary.hpp"

namespace mndiag {

// Adds to `transport` what a line of NCCL's log says about it, if anything.
void read_nccl_log_line(std::string_view line, Transport& transport);

// From a line such as "NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1/IB". Empty for any other. Ports that NCCL
// merged are joined by "+".
Dictionary net_devices_in(std::string_view line);

void add_path_between_hosts(Path path, Transport& transport);

}  // namespace mndiag
