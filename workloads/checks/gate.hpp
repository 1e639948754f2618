#pragma once

#include <optional>
#include <utility>

#include "workloads/device/device.hpp"

namespace mndiag::workload {

// Holds a stream back while work is enqueued, so that the host's pace stays out of a measurement. Nothing may
// be allocated, freed or used for the first time while it is closed, and only some hundred operations may
// wait.
class Gate {
 public:
  explicit Gate(Device& device) : state_(device.allocate(sizeof(State), Memory::pinned)) { state() = {}; }

  // Destroying it opens the gate. That happens on a halt too, or the probe would find the stream stuck.
  using Closure = std::unique_ptr<std::uint64_t, void (*)(std::uint64_t*)>;

  // The stream must have passed the gate's last use.
  [[nodiscard]] Closure close(Stream& stream) {
    state() = {};
    Closure closure(&state().open, [](std::uint64_t* open) { kernels::store(open, 1); });
    stream.launch(kernels::HostGate{&state().open, &state().gave_up});
    return closure;
  }

  // Whether the stream went on by itself since this was last asked, because the gate stayed closed too long.
  bool gave_up() { return std::exchange(state().gave_up, 0) != 0; }

 private:
  struct State {
    std::uint64_t open;
    std::uint64_t gave_up;
  };

  [[nodiscard]] State& state() const { return *state_.as<State>(); }

  Buffer state_;
};

}  // namespace mndiag::workload
