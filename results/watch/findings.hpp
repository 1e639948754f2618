// Puts what the detectors found into events, and decides whom they name.
#pragma once

#include "results/watch/event.hpp"
#include "results/watch/host_signs.hpp"
#include "results/watch/job_progress.hpp"

namespace mndiag::watch {

// A crash, or the job's end, as the attribution's outcome has it.
WatchEvent ending_event(attribution::Attribution attribution);

// `logged` is what the logs make of it, and `sign` the second signal, if there is one.
WatchEvent hang_event(const Silence& silence, attribution::Attribution logged,
                      const std::optional<HostSign>& sign, const std::vector<std::string>& suspects);

// At least one of `lag` and `throttled` must be there.
WatchEvent straggler_event(const std::optional<Lag>& lag, const std::optional<HostSign>& throttled,
                           const HostSigns& hosts);

}  // namespace mndiag::watch
