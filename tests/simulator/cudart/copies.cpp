// The copy engines.
#include <algorithm>

#include "simulator/core/address_space.hpp"
#include "simulator/core/faults.hpp"
#include "simulator/cudart/call.hpp"

namespace mndiag::simulator {
namespace {

// Data moves in pieces that stay in the processor's cache.
constexpr std::size_t piece_bytes = 32768;

using Staging = std::shared_ptr<std::vector<std::byte>>;

// A bad argument fails the call. Memory that goes away afterwards loses the context.
View argument_view(const Context& context, const void* pointer, std::size_t bytes, Access access) {
  try {
    return address_space().view(context.gpu(), pointer, bytes, access);
  } catch (const Violation& violation) {
    throw Violation(cudaErrorInvalidValue, violation.what());
  }
}

bool is_host_memory(const void* pointer) {
  const auto mapping = address_space().find(address_of(pointer));
  return mapping ? mapping->origin == Origin::host_alloc : !address_space().in_arena(pointer);
}

void require_direction(const void* to, const void* from, cudaMemcpyKind kind) {
  const bool from_host = kind == cudaMemcpyHostToHost || kind == cudaMemcpyHostToDevice;
  const bool to_host = kind == cudaMemcpyHostToHost || kind == cudaMemcpyDeviceToHost;
  require(kind == cudaMemcpyDefault || (is_host_memory(from) == from_host && is_host_memory(to) == to_host),
          cudaErrorInvalidMemcpyDirection, "the pointers do not match the direction of the copy");
}

Routes copy_routes(GpuId gpu, const View& to, const View& from) {
  const auto place = [gpu](const Replica& replica) {
    return replica.allocation->pinned() ? Placement{gpu, true} : replica.allocation->placement();
  };
  Routes routes;
  for (const Replica& replica : to.replicas)
    routes.push_back(route_between(place(from.replicas[0]), place(replica)));
  return routes;
}

void run_copy(Execution& execution, void* to, const void* from, std::size_t bytes) {
  execution.begin(Work::copies);
  const View source = execution.open(from, bytes, Access::read);
  const View target = execution.open(to, bytes, Access::write);
  const Routes routes = copy_routes(execution.gpu(), target, source);
  for (const Route& route : routes) execution.cross(route);
  execution.spend(execution.transfer_ns(routes, bytes));

  std::vector<std::byte> buffer(std::min(bytes, piece_bytes));
  for (std::size_t replica = 0; replica < routes.size(); ++replica) {
    for (std::size_t offset = 0; offset < bytes; offset += piece_bytes) {
      const auto piece = std::span(buffer).first(std::min(bytes - offset, piece_bytes));
      source.replicas[0].read(offset, piece);
      if (offset == 0) corrupt_in_transit(routes[replica], piece);
      if (offset == 0 && routes[replica].medium == Medium::pcie && routes[replica].from == routes[replica].to)
        corrupt(execution.gpu(), Data::host_copy, piece);
      target.replicas[replica].write(offset, piece);
    }
    target.replicas[replica].allocation->hold_stuck_bits();
  }
}

Operation copy_operation(const Context& context, void* to, const void* from, std::size_t bytes) {
  const View source = argument_view(context, from, bytes, Access::read);
  const View target = argument_view(context, to, bytes, Access::write);
  require(!source.multicast, "a copy engine cannot read a multicast mapping");
  require(!target.multicast || driver_version(*this_host()).cuda >= 13010,
          "a copy engine cannot write to a multicast mapping before the driver of CUDA 13.1");
  require(!source.contains(target.begin, 1) && !target.contains(source.begin, 1), "the two ranges overlap");
  return {.name = "copy",
          .run = [=](Execution& execution) { run_copy(execution, to, from, bytes); },
          .transfers = {copy_routes(context.gpu(), target, source)},
          .is_copy = true};
}

// Moves data between memory that the device can reach and a buffer of the driver's own.
Operation staged_operation(const Context& context, const void* pointer, Access access, const Staging& staging,
                           Medium medium) {
  require(!argument_view(context, pointer, staging->size(), access).multicast,
          "the mapping is a multicast one");
  return {.name = "copy", .run = [=](Execution& execution) {
            execution.begin(Work::copies);
            const Replica memory = execution.open(pointer, staging->size(), access).replicas[0];
            Route route = memory.route(execution.gpu(), access);
            if (route.medium == Medium::memory) route.medium = medium;
            execution.cross(route);
            execution.spend(execution.transfer_ns({route}, staging->size()));
            access == Access::write ? memory.write(0, *staging) : memory.read(0, *staging);
          }};
}

// It returns as early as the documentation allows: only a copy into host memory, or out of pinned memory,
// has certainly arrived.
void blocking_copy(Context& context, void* to, const void* from, std::size_t bytes) {
  const auto stream = context.stream(cudaStreamLegacy);
  const bool from_pageable = !address_space().in_arena(from);
  const bool to_pageable = !address_space().in_arena(to);
  if (!from_pageable && !to_pageable) {
    const Marker end = stream->enqueue(copy_operation(context, to, from, bytes));
    if (is_host_memory(to) || is_host_memory(from)) context.wait_for(end);
    return;
  }
  context.wait_for(stream->enqueue({}));
  const auto staging = std::make_shared<std::vector<std::byte>>(bytes);
  if (from_pageable) {
    std::copy_n(static_cast<const std::byte*>(from), bytes, staging->begin());
  } else {
    context.wait_for(stream->enqueue(staged_operation(context, from, Access::read, staging, Medium::pcie)));
  }
  if (to_pageable) {
    std::ranges::copy(*staging, static_cast<std::byte*>(to));
  } else {
    const Marker end = stream->enqueue(staged_operation(context, to, Access::write, staging, Medium::pcie));
    if (is_host_memory(to)) context.wait_for(end);
  }
}

Marker enqueue_memset(Context& context, void* to, int value, std::size_t bytes, cudaStream_t stream) {
  if (bytes == 0) return nullptr;
  const auto staging = std::make_shared<std::vector<std::byte>>(bytes, static_cast<std::byte>(value));
  return context.stream(stream)->enqueue(
      staged_operation(context, to, Access::write, staging, Medium::memory));
}

}  // namespace

extern "C" {

cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return context_call(__func__, [&](Context& context) {
    if (count == 0) return;
    require_direction(dst, src, kind);
    context.stream(stream)->enqueue(copy_operation(context, dst, src, count));
  });
}

cudaError_t cudaMemcpy(void* dst, const void* src, size_t count, cudaMemcpyKind kind) {
  return context_call(__func__, [&](Context& context) {
    if (count == 0) return;
    require(dst != nullptr && src != nullptr, "a pointer is null");
    require_direction(dst, src, kind);
    context.require_free_to_wait("a blocking copy");
    blocking_copy(context, dst, src, count);
  });
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, size_t count, cudaStream_t stream) {
  return context_call(__func__,
                      [&](Context& context) { enqueue_memset(context, devPtr, value, count, stream); });
}

cudaError_t cudaMemset(void* devPtr, int value, size_t count) {
  return context_call(__func__, [&](Context& context) {
    context.require_free_to_wait("cudaMemset");
    const Marker end = enqueue_memset(context, devPtr, value, count, cudaStreamLegacy);
    if (is_host_memory(devPtr)) context.wait_for(end);
  });
}
}

}  // namespace mndiag::simulator
