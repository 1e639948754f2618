#pragma once

#include <functional>

namespace mndiag::workload {

// Open MPI continues every rank before it ends a failed job, which would hide one that had been stopped. From
// now on, `tell` is called on a thread of its own when this process's parent continues it out of a stop. Call
// this before any other thread is started.
//
// SIGTERM follows after a second, or a quarter with Open MPI 5, and SIGKILL as soon as any rank has died of
// that, so that a slow one has no last words. `take_leave` is called a tenth of a second after each SIGCONT
// of the parent's, to say them in time.
void witness_stops(std::function<void()> tell, std::function<void()> take_leave);

// For a signal handler that is about to end the process: waits, up to a second, until any stop has been told.
void await_stop_witness();

}  // namespace mndiag::workload
