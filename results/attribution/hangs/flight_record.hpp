// What the dump of PyTorch's Flight Recorder says of one rank.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace mndiag::attribution {

struct RecordedOperation {
  std::string group;          // The process group's name, which is the same on all its ranks.
  std::string description;    // Of the group, such as default_pg.
  std::int64_t sequence = 0;  // Among the group's collectives.
  std::string name;           // As all_reduce, or "recv 2<-3".
  std::string size;           // Of its input, where all ranks must agree on that.
  bool is_point_to_point = false;
  std::int64_t transfer = 0;  // Among its own transfers in the group.
  std::set<int> peers;  // By their places in the group. Transfers that were launched as one may have several.
  double launched = 0;  // Seconds since 1970.
};

struct GroupProgress {
  std::int64_t launched = 0;
  std::int64_t finished = 0;
  std::int64_t transfers = 0;  // The last that finished.
};

struct FlightRecord {
  // The first that did not finish. With Gloo, whose dumps do not tell finished from failed, or else the last.
  std::optional<RecordedOperation> operation;
  bool is_unfinished = false;
  std::vector<int> members;  // Of its group. Gloo does not record them.
  double last_launch = 0;
  std::map<std::string, GroupProgress> groups;
  // How many collectives it finished in the groups that have no entry, and so no name, in the dump.
  std::vector<std::int64_t> other_counts;
};

// Whether a file that starts so is a dump.
bool is_flight_record(std::string_view start);
// The number that ends a dump's name, before any extension.
std::optional<int> rank_of_dump(std::string_view file);

// Both take a pickle or JSON, and throw MalformedData.
FlightRecord read_flight_record(std::string_view dump);
// The dump in PyTorch's JSON, with only the entries that read_flight_record needs.
std::string shorten_flight_record(std::string_view dump);

}  // namespace mndiag::attribution
