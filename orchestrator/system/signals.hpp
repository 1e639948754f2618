#pragma once

namespace mndiag::os {

// From now on SIGINT, SIGTERM and SIGHUP are noted instead of ending the process, and SIGPIPE is ignored.
// SIGHUP stays ignored under nohup.
void catch_interruptions();

// The first of those signals to have arrived, or zero.
int interruption();

}  // namespace mndiag::os
