#pragma once

namespace mndiag::workload {

// From now on, the process tells `socket` how it is ending whenever it can.
//
// When one rank dies, mpirun terminates the rest, and MPI may make them exit first. Only mpirun's daemon sees
// their exit statuses, so this is how the agent tells the first death from those that follow.
void speak_last_words_to(int socket);

}  // namespace mndiag::workload
