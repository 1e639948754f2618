#pragma once

#include <set>

#include "workloads/cuda/check.hpp"
#include "workloads/device/device.hpp"

namespace mndiag::workload::cuda {

// The streams that exist on the device. An abandoned one stays in it.
using StreamSet = std::set<cudaStream_t>;

std::unique_ptr<StreamEvent> make_event();
std::unique_ptr<Stream> make_stream(Device& device, StreamSet& streams, Priority priority, Tap* tap);
cudaStream_t native(Stream& stream);

}  // namespace mndiag::workload::cuda
