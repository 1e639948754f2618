#pragma once

#include "workloads/rank/rank.hpp"

namespace mndiag::workload {

// What carries the data when this rank maps the memory of `peer`, on the same host.
Path mapped_path(const Rank& rank, int peer);

// What carried this rank's latest messages to or from `peer`.
Path message_path(const Rank& rank, int peer);

// Tries to export memory over the fabric, and returns the error if that fails.
std::optional<std::string> why_fabric_fails(Device& device);

// The least of the paths that this rank's communicators use.
Path least_path(const Rank& rank);

}  // namespace mndiag::workload
