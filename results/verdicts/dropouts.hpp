// Whose fault it is that the head has lost a host.
#pragma once

#include <string>
#include <vector>

namespace mndiag::verdicts {

// How many of some knocks were answered. See orchestrator/transport/knocks.hpp.
enum class Reception { unknown, none, some, all };

// A host other than the head whose agent is still there.
struct Witness {
  bool faltered = false;  // Its connection has paused of late, or it did not answer a question.
  Reception from_head = Reception::unknown;
  Reception to_head = Reception::unknown;
  Reception to_lost_host = Reception::unknown;
};

// From the most to the least that is held against the host.
enum class DropoutCause {
  host,
  doubtful,  // It may as well be the network between the host and the head.
  head,
};

// `from_head` is of the head's own knocks on the lost host.
DropoutCause cause_of_dropout(Reception from_head, const std::vector<Witness>& witnesses);

}  // namespace mndiag::verdicts
