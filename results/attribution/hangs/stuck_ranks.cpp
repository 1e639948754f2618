#include "results/attribution/hangs/stuck_ranks.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "results/model/json.hpp"

namespace mndiag::attribution {
namespace {

// A collective that is the first unfinished operation of some ranks, or a transfer between two.
struct Meeting {
  const RecordedOperation* operation = nullptr;
  bool is_unfinished = false;  // By the word of one of them.
  std::vector<int> inside;
  std::vector<int> awaited;
  std::set<int> doubtful;  // Of those, the ones that may have done their part.

  [[nodiscard]] std::string text() const {
    const bool is_described = !operation->description.empty() && operation->description != "undefined";
    return fmt::format("{}{} of group {}{}", operation->name,
                       operation->is_point_to_point ? "" : fmt::format(" {}", operation->sequence),
                       operation->group, is_described ? " (" + operation->description + ")" : "");
  }
};

class WaitGraph {
 public:
  WaitGraph(const std::map<int, const RankDump*>& dumps, int world, const std::set<int>& excused)
      : dumps_(dumps), excused_(excused), world_(std::max(world, dumps.rbegin()->first + 1)) {
    for (const auto& [rank, dump] : dumps) {
      const auto& operation = dump->record.operation;
      if (!operation) continue;
      if (!dump->members->empty()) world_ = std::max(world_, dump->members->back() + 1);
      Meeting& meeting =
          meetings_[{operation->group, operation->sequence, operation->is_point_to_point ? rank : -1}];
      if (meeting.inside.empty()) meeting.operation = &*operation;
      meeting.is_unfinished |= dump->record.is_unfinished;
      meeting.inside.push_back(rank);
    }
    constexpr std::size_t most_waits = 20'000'000;
    const auto is_wide = [](const auto& entry) {
      return entry.second.operation->description == "default_pg" &&
             !entry.second.operation->is_point_to_point;
    };
    if (std::ranges::count_if(meetings_, is_wide) * static_cast<std::size_t>(world_) > most_waits)
      meetings_.clear();  // No hang looks so.
    for (auto& [key, meeting] : meetings_) {
      meeting.operation->is_point_to_point ? examine_transfer(meeting) : examine_collective(meeting);
      if (!meeting.awaited.empty()) found_.waiting.insert(meeting.inside.begin(), meeting.inside.end());
    }
  }

  HangFindings findings() {
    std::vector<StuckRank> absent;
    bool is_either_way = false;
    std::set<int> seen;
    for (const auto& stuck : found_.stuck) seen.insert(stuck.rank);
    for (const auto& [key, meeting] : meetings_) {
      for (const int rank : meeting.awaited) {
        if (found_.waiting.contains(rank) || together_.contains(rank)) continue;
        is_either_way |= may_wait_.contains(rank);
        const bool is_doubtful = meeting.doubtful.contains(rank) || may_wait_.contains(rank);
        if (is_doubtful) found_.suspects.insert(rank);
        if (is_doubtful || !seen.insert(rank).second) continue;
        const std::string detail =
            fmt::format("rank {} waits for rank {} in {}", meeting.inside.front(), rank, meeting.text());
        if (dumps_.contains(rank)) found_.stuck.push_back({RankLapse::never_entered, rank, rank, detail});
        if (!dumps_.contains(rank))
          absent.push_back({RankLapse::left_no_dump, rank, meeting.inside.front(), detail});
      }
    }
    const bool lacks_dumps = !absent.empty() || !found_.suspects.empty();
    std::erase_if(absent, [&](const StuckRank& each) { return excused_.contains(each.rank); });
    // One without a dump may itself wait for any other.
    if (found_.stuck.empty() && !is_either_way) std::swap(found_.stuck, absent);
    for (const auto& each : absent) {
      if (2 * std::ssize(absent) <= world_) found_.suspects.insert(each.rank);
    }
    if (found_.stuck.empty() && !lacks_dumps)
      together_.empty() ? examine_deadlock() : suspect_those_together();
    if (2 * std::ssize(found_.stuck) > world_) refuse_a_majority();
    for (const auto& stuck : found_.stuck) found_.waiting.erase(stuck.rank);
    std::ranges::sort(found_.stuck, {}, &StuckRank::rank);
    return found_;
  }

 private:
  [[nodiscard]] std::vector<int> members_of(const Meeting& meeting) const {
    std::vector<int> members = *dumps_.at(meeting.inside.front())->members;
    if (!members.empty()) return members;
    if (meeting.operation->description == "default_pg") {
      members.resize(world_);
      std::iota(members.begin(), members.end(), 0);
      return members;
    }
    for (const auto& [rank, dump] : dumps_) {
      if (dump->record.groups.contains(meeting.operation->group)) members.push_back(rank);
    }
    return members;
  }

  enum class Place { behind, past, unknown };

  // A dump of only the unfinished operations may lack the group. Its count is then among those without a
  // name.
  [[nodiscard]] Place place_of(const FlightRecord& record, const Meeting& meeting) const {
    constexpr std::int64_t longest_lead =
        100;  // Others cannot have finished more without it: its dump is old.
    const std::int64_t sequence = meeting.operation->sequence;
    if (const auto known = record.groups.find(meeting.operation->group); known != record.groups.end()) {
      if (known->second.launched < sequence - longest_lead) return Place::unknown;
      return known->second.finished >= sequence ? Place::past : Place::behind;
    }
    const std::int64_t furthest =
        dumps_.at(meeting.inside.front())->record.groups.at(meeting.operation->group).launched;
    const auto is_past = [&](std::int64_t count) { return count >= sequence && count <= furthest; };
    if (std::ranges::none_of(record.other_counts, is_past)) return Place::behind;
    return std::ranges::count(record.other_counts, sequence - 1) == 0 ? Place::past : Place::unknown;
  }

  void examine_collective(Meeting& meeting) {
    bool some_finished = false;
    for (const int rank : members_of(meeting)) {
      if (std::ranges::binary_search(meeting.inside, rank)) continue;
      const Place place = dumps_.contains(rank) ? place_of(dumps_.at(rank)->record, meeting) : Place::behind;
      some_finished |= place == Place::past;
      if (place != Place::past) meeting.awaited.push_back(rank);
      if (place == Place::unknown) meeting.doubtful.insert(rank);
    }
    // These end on no rank until all have given their part. A broadcast, for one, is passed along.
    static const RE2 needs_all("all_?reduce|all_?gather|reduce_scatter|barrier");
    if (some_finished && RE2::PartialMatch(meeting.operation->name, needs_all)) meeting.awaited.clear();
    if (!some_finished && find_odd_ones(meeting)) return;
    if (!meeting.awaited.empty() || (some_finished && !meeting.is_unfinished)) return;
    if (!meeting.is_unfinished) return examine_retired(meeting);
    for (const int rank : meeting.inside) {
      if (!some_finished) together_.emplace(rank, &meeting);
      if (some_finished)
        found_.stuck.push_back(
            {RankLapse::never_finished, rank, rank,
             fmt::format("rank {} is still in {}, which others have finished", rank, meeting.text())});
    }
  }

  // Gloo retires an operation that failed as it does one that finished, and its groups are known only from
  // the dumps that name them. So a rank's last operation may be where it waited, for one that left no dump.
  void examine_retired(const Meeting& meeting) {
    for (const int rank : meeting.inside) {
      if (excused_.contains(rank)) found_.waiting.insert(rank);
      if (std::ssize(dumps_) < world_) may_wait_.insert(rank);
    }
  }

  // Those that called something else than most did.
  bool find_odd_ones(Meeting& meeting) {
    std::map<std::string, std::vector<int>> by_call;
    for (const int rank : meeting.inside) {
      const RecordedOperation& own = *dumps_.at(rank)->record.operation;
      by_call[own.size.empty() ? own.name : fmt::format("{} of {} elements", own.name, own.size)].push_back(
          rank);
    }
    if (by_call.size() == 1) return false;
    const auto& [usual, most] =
        *std::ranges::max_element(by_call, {}, [](const auto& call) { return call.second.size(); });
    if (2 * most.size() <= meeting.inside.size()) {
      for (const int rank : meeting.inside) together_.emplace(rank, &meeting);
      found_.notice =
          fmt::format("The ranks made different calls as {}, and none is in the majority.", meeting.text());
      return true;
    }
    found_.waiting.insert(most.begin(), most.end());
    for (const auto& [call, ranks] : by_call) {
      for (const int rank : call == usual ? std::vector<int>() : ranks)
        found_.stuck.push_back(
            {RankLapse::entered_another, rank, rank,
             fmt::format("rank {} called {}, and others {}, as collective {} of group {}", rank, call, usual,
                         meeting.operation->sequence, meeting.operation->group)});
    }
    return true;
  }

  [[nodiscard]] std::vector<int> peers_of(int rank) const {
    std::vector<int> peers;
    if (!dumps_.contains(rank) || !dumps_.at(rank)->record.operation) return peers;
    const std::vector<int>& members = *dumps_.at(rank)->members;
    for (const int place : dumps_.at(rank)->record.operation->peers) {
      if (place < std::ssize(members)) peers.push_back(members[place]);
    }
    return peers;
  }

  void examine_transfer(Meeting& meeting) {
    const int rank = meeting.inside.front();
    const RecordedOperation& own = *meeting.operation;
    meeting.awaited = peers_of(rank);
    if (meeting.awaited.size() != 1) {
      found_.waiting.insert(rank);
      meeting.doubtful.insert(meeting.awaited.begin(), meeting.awaited.end());
      return;
    }
    const int peer = meeting.awaited.front();
    if (!dumps_.contains(peer)) return;
    const FlightRecord& other = dumps_.at(peer)->record;
    if (peers_of(peer) == std::vector{rank} &&
        other.operation->name.starts_with("send") != own.name.starts_with("send")) {
      together_.emplace(rank, &meeting);
      meeting.awaited.clear();
    } else if (dumps_.at(rank)->members->size() == 2 && other.groups.contains(own.group) &&
               other.groups.at(own.group).transfers >= own.transfer) {
      // Only in a group of two do both ends number their transfers alike.
      meeting.doubtful = {peer};
      found_.suspects.insert(rank);
    }
  }

  void refuse_a_majority() {
    const bool lacks_dumps = found_.stuck.front().lapse == RankLapse::left_no_dump;
    found_.notice =
        lacks_dumps
            ? fmt::format("Only {} of {} ranks have a Flight Recorder dump here; give the others too.",
                          dumps_.size(), world_)
            : fmt::format("Most ranks are behind, so they share the cause, or the rest called too much: {}.",
                          found_.stuck.front().detail);
    found_.stuck.clear();
  }

  void suspect_those_together() {
    for (const auto& [rank, meeting] : together_) {
      if (2 * std::ssize(together_) <= world_) found_.suspects.insert(rank);
    }
    if (found_.notice.empty())
      found_.notice = fmt::format(
          "All the ranks of {} entered it, and none finished. Test their GPUs and the network between them.",
          together_.begin()->second->text());
  }

  // Ranks that went to different collectives wait for each other.
  void examine_deadlock() {
    const auto awaits = [](const Meeting& one, const Meeting& other) {
      return std::ranges::binary_search(other.inside, one.awaited.empty() ? -1 : one.awaited.front());
    };
    std::map<int, const Meeting*> meeting_of;
    for (const auto& [key, meeting] : meetings_) {
      for (const int rank : meeting.inside) meeting_of[rank] = &meeting;
    }
    for (const auto& [key, many] : meetings_) {
      const Meeting* few = many.awaited.empty() ? nullptr : meeting_of[many.awaited.front()];
      if (few == nullptr || !awaits(*few, many) || few->inside.size() >= many.inside.size() ||
          few->operation->is_point_to_point)
        continue;
      for (const int rank : few->inside)
        found_.stuck.push_back({RankLapse::entered_another, rank, rank,
                                fmt::format("rank {} is in {}, and the ranks that it waits for are in {}",
                                            rank, few->text(), many.text())});
      return;
    }
    if (!found_.waiting.empty())
      found_.notice = "The ranks wait for each other, and the dumps single out none.";
  }

  const std::map<int, const RankDump*>& dumps_;
  const std::set<int>& excused_;
  int world_;
  std::map<std::tuple<std::string, std::int64_t, int>, Meeting> meetings_;
  std::map<int, const Meeting*> together_;  // In an operation that lacks nobody.
  std::set<int> may_wait_;
  HangFindings found_;
};

}  // namespace

void RankDumps::add(const std::string& file, std::string_view dump) {
  constexpr std::size_t most_numbers = 16'000'000;
  constexpr std::size_t numbers_in_a_group = 32;
  const auto rank = rank_of_dump(file);
  if (!rank) throw MalformedData("a Flight Recorder dump's name must end with its rank");
  unread_.insert(*rank);
  RankDump read{file, read_flight_record(dump)};
  FlightRecord& record = read.record;
  numbers_ += numbers_in_a_group * (record.groups.size() + 4) + 2 * record.other_counts.size() +
              (member_lists_.contains(record.members) ? 0 : record.members.size());
  if (numbers_ > most_numbers)
    throw MalformedData("the dumps together are past the limit of 64 MiB of groups and ranks");
  read.members = &*member_lists_.insert(std::exchange(record.members, {})).first;
  unread_.erase(*rank);
  RankDump& kept = dumps_[*rank];
  if (std::tie(record.last_launch, file) >= std::tie(kept.record.last_launch, kept.file))
    kept = std::move(read);
}

std::map<int, const RankDump*> RankDumps::since(double since) const {
  std::map<int, const RankDump*> recent;
  for (const auto& [rank, dump] : dumps_) {
    if (dump.record.last_launch == 0 || dump.record.last_launch >= since) recent.emplace(rank, &dump);
  }
  return recent;
}

HangFindings find_stuck_ranks(const std::map<int, const RankDump*>& dumps, int world,
                              const std::set<int>& excused) {
  return dumps.empty() ? HangFindings{} : WaitGraph(dumps, world, excused).findings();
}

}  // namespace mndiag::attribution
