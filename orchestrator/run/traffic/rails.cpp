#include "orchestrator/run/traffic/rails.hpp"

#include <algorithm>
#include <set>

namespace mndiag::traffic {
namespace {

constexpr std::size_t enough_rails = 3;

// Among the first ranks that are not on these ranks' hosts.
std::optional<catalogue::Flow> crossing_without(const Routing& routing, std::initializer_list<int> ranks) {
  constexpr std::size_t enough = 256;  // More than an NVLink domain has.
  std::set<int> avoided;
  for (const int rank : ranks) {
    for (const int beside : routing.ranks_beside(rank)) avoided.insert(beside);
  }
  std::vector<int> others;
  for (int rank = 0; rank < routing.ranks() && others.size() < enough; ++rank) {
    if (avoided.contains(rank)) continue;
    for (const int other : others) {
      if (routing.rail_use({}, {other, rank}) == RailUse::across) return catalogue::Flow{other, rank};
    }
    others.push_back(rank);
  }
  return std::nullopt;
}

catalogue::Round round_of_one_pair(catalogue::Flow flow, bool both_ways) {
  return both_ways ? catalogue::Round{{flow, {flow.to, flow.from}}, flow} : catalogue::Round{{flow}};
}

void add_stand_ins(catalogue::Flow crossing, ScheduledCase& scheduled, const Routing& routing,
                   std::set<catalogue::Flow>& planned) {
  for (const catalogue::Flow flow :
       {catalogue::Flow{crossing.from, routing.rail_mate(crossing.from, crossing.to).value_or(-1)},
        catalogue::Flow{routing.rail_mate(crossing.to, crossing.from).value_or(-1), crossing.to}}) {
    if (flow.from < 0 || flow.to < 0 || planned.contains(flow)) continue;
    const auto& added = scheduled.rounds.emplace_back(round_of_one_pair(flow, scheduled.test.both_ways));
    planned.insert(added.flows.begin(), added.flows.end());
  }
}

}  // namespace

void RailSurvey::begin(const Routing& routing, catalogue::Flow failed) {
  const int one = routing.ranks_beside(failed.from).front();
  const int other = routing.ranks_beside(failed.to).front();
  if (!surveyed_.emplace(std::min(one, other), std::max(one, other)).second) return;
  failed_ = failed;
  along_.clear();
  working_.clear();
  across_.clear();
  for (const int rank : routing.ranks_beside(failed.from)) {
    if (const auto mate = routing.rail_mate(rank, failed.to)) along_.push_back({rank, *mate});
  }
  if (along_.size() >= 2) state_ = State::under_way;
}

void RailSurvey::pass_over(const Routing& routing) {
  if (across_.empty()) return answer(routing, false);
  state_ = State::unknown;
}

void RailSurvey::answer(const Routing& routing, bool worked) {
  if (!across_.empty()) {
    across_.pop_front();
    if (worked || across_.empty()) state_ = worked ? State::joined : State::separate;
    return;
  }
  const catalogue::Flow tried = along_.front();
  along_.pop_front();
  if (worked) working_.push_back(tried);
  // GPUs that share an adapter add nothing.
  std::erase_if(along_, [&](catalogue::Flow other) {
    return worked && routing.rail_use({}, {tried.from, other.to}) != RailUse::across;
  });
  if (along_.empty() || working_.size() == enough_rails) turn_across(routing);
}

// From each rail that works to the next, so that one dead link between two of them is not taken for the
// design.
void RailSurvey::turn_across(const Routing& routing) {
  for (std::size_t i = 0; i < working_.size(); ++i) {
    const catalogue::Flow flow{working_[i].from, working_[(i + 1) % working_.size()].to};
    if (flow != failed_ && routing.rail_use({}, flow) == RailUse::across) across_.push_back(flow);
  }
  if (across_.empty()) {
    state_ = State::unknown;
    return;
  }
  // One host that has lost its routes between rails looks the same to its partners.
  if (const auto elsewhere = crossing_without(routing, {failed_.from, failed_.to}))
    return across_.push_back(*elsewhere);
  for (const int end : {failed_.from, failed_.to}) {
    if (const auto elsewhere = crossing_without(routing, {end})) across_.push_back(*elsewhere);
  }
}

RailSurvey::State rails_as_configured(const Plan& plan) {
  const auto any_host_has = [&](const char* value) {
    return std::ranges::any_of(plan.hosts, [&](const PlannedHost& host) {
      return host.inventory.nccl_setting("NCCL_CROSS_NIC") == value;
    });
  };
  return any_host_has("0")   ? RailSurvey::State::separate
         : any_host_has("1") ? RailSurvey::State::joined
                             : RailSurvey::State::unknown;
}

bool keep_to_rails(ScheduledCase& scheduled, const Routing& routing) {
  std::vector<catalogue::Flow> crossings;
  std::set<catalogue::Flow> planned;
  for (auto& round : scheduled.rounds) {
    const std::size_t dropped = std::erase_if(round.flows, [&](catalogue::Flow flow) {
      const bool crosses = routing.may_cross_rails(scheduled.test.method, flow);
      if (crosses) crossings.push_back(flow);
      return crosses;
    });
    if (dropped > 0) round.total.reset();
    planned.insert(round.flows.begin(), round.flows.end());
  }
  std::erase_if(scheduled.rounds, [](const catalogue::Round& round) { return round.flows.empty(); });
  if (catalogue::runs_alone(scheduled.test.shape) && scheduled.test.shape != catalogue::Shape::mapped_apart) {
    for (const catalogue::Flow crossing : crossings) add_stand_ins(crossing, scheduled, routing, planned);
  }
  return !crossings.empty();
}

}  // namespace mndiag::traffic
