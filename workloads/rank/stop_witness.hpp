#pragma once

#include <functional>

namespace mndiag::workload {

// Open MPI continues every rank before it ends a failed job, which would hide one that had been stopped. From
// now on, `tell` is called on a thread of its own when this process's parent continues it out of a stop. Call
// this before any other thread is started.
void witness_stops(std::function<void()> tell);

// For a signal handler that is about to end the process: waits, up to a second, until any stop has been told.
void await_stop_witness();

}  // namespace mndiag::workload
