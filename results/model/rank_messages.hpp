// What a rank and its agent say to each other, as JSON lines over a Unix socket.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "results/model/assignment.hpp"
#include "results/model/records.hpp"

namespace mndiag {

MNDIAG_ENUM(Purpose, work, probe,
            log)  // The rest of the connection is the rank's standard output and error.

// A connection's first line.
struct Introduction {
  int rank = 0;
  Purpose purpose = Purpose::work;
  MNDIAG_MESSAGE(introduction, rank, purpose)
};

struct Heartbeat {
  RankState state;
  MNDIAG_MESSAGE(heartbeat, state)
};

struct LastWords {
  Ending ending = Ending::exited;
  MNDIAG_MESSAGE(last_words, ending)
};

// The rank was stopped until mpirun's daemon continued it.
struct Continued {
  MNDIAG_MESSAGE(continued, )
};

// A meeting is the one way in which ranks coordinate. Each arrives with a vote and an offer; when all have,
// each learns the lowest vote, and the offers of the ranks it asked for. Meetings pass through the agents, so
// they work when the path between two ranks does not.
struct Arrival {
  int rank = 0;
  std::int64_t vote = 0;
  std::string offer;
  std::vector<int> wanted;
  int quorum = 0;  // How many take part; zero for all that are at work.
  // The offer is a Debrief for the coordinator itself, and the outcome's one offer is its Orders.
  bool for_director = false;
  MNDIAG_MESSAGE(arrival, rank, vote, offer, wanted, quorum, for_director)
};

struct Outcome {
  int rank = 0;
  std::int64_t lowest_vote = 0;
  std::vector<std::string> offers;  // In the order of `wanted`.
  MNDIAG_MESSAGE(outcome, rank, lowest_vote, offers)
};

// Stop working, and probe your device.
struct Halt {
  MNDIAG_MESSAGE(halt, )
};

using FromRank = std::variant<Introduction, Heartbeat, Record, Arrival, LastWords, Continued>;
using ToRank = std::variant<Assignment, Outcome, Halt>;

// Without the line's end. Decoding throws MalformedData.
std::string encode_message(const FromRank& message);
std::string encode_message(const ToRank& message);
FromRank decode_from_rank(std::string_view line);
ToRank decode_to_rank(std::string_view line);

}  // namespace mndiag
