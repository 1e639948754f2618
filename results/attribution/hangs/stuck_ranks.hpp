// Who the ranks of a hung job wait for. One that waits for another is never named.
#pragma once

#include <set>

#include "results/attribution/hangs/flight_record.hpp"
#include "results/model/fields.hpp"

namespace mndiag::attribution {

// After this prefix, each is the name of a rule in hangs.toml.
inline constexpr std::string_view hang_rule_prefix = "rank-";
MNDIAG_SPELLED_ENUM(RankLapse, '-', never_entered, entered_another, never_finished, left_no_dump,
                    unresponsive, fell_behind)

inline bool is_hang_rule(std::string_view name) {
  return name.starts_with(hang_rule_prefix) && named<RankLapse>(name.substr(hang_rule_prefix.size()));
}

struct StuckRank {
  RankLapse lapse = RankLapse::never_entered;
  int rank = 0;
  int witness = 0;  // The rank whose dump shows it.
  std::string detail;
};

struct HangFindings {
  std::vector<StuckRank> stuck;
  std::set<int> waiting;
  std::set<int> suspects;  // The smallest set that holds a cause which the dumps cannot single out.
  std::string notice;
};

struct RankDump {
  std::string file;
  FlightRecord record;
  const std::vector<int>* members = nullptr;  // In place of the record's, and shared among the ranks.
};

// The dumps of a job. Memory stays bounded.
class RankDumps {
 public:
  // Throws MalformedData, also past the limit. The rank then counts as having left a dump that says nothing.
  void add(const std::string& file, std::string_view dump);
  void add_unread(const std::string& file) { unread_.insert(rank_of_dump(file).value_or(-1)); }
  // Of each rank the newest, unless even that ends before `since`.
  [[nodiscard]] std::map<int, const RankDump*> since(double since) const;
  [[nodiscard]] const std::set<int>& unread() const { return unread_; }

 private:
  std::map<int, RankDump> dumps_;
  std::set<std::vector<int>> member_lists_;
  std::set<int> unread_;
  std::size_t numbers_ = 0;
};

// `world` is the least number of ranks that the job had. `excused` timed out themselves, or left a dump that
// could not be read.
HangFindings find_stuck_ranks(const std::map<int, const RankDump*>& dumps, int world,
                              const std::set<int>& excused);

}  // namespace mndiag::attribution
