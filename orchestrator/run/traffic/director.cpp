#include "orchestrator/run/traffic/director.hpp"

#include <fmt/format.h>

#include <numeric>

#include "results/model/json.hpp"

namespace mndiag::traffic {
namespace {

constexpr int retest_iterations = 6;

catalogue::Flow pair_of(catalogue::Flow flow) {
  return {std::min(flow.from, flow.to), std::max(flow.from, flow.to)};
}

// For each rank with messages, all those that it is joined to by messages, directly or not.
std::map<int, std::vector<int>> message_groups(const std::vector<Transfer>& transfers) {
  std::map<int, int> leader;
  const auto find = [&](int rank) {
    while (leader.try_emplace(rank, rank).first->second != rank) rank = leader[rank] = leader[leader[rank]];
    return rank;
  };
  for (const auto& transfer : transfers) {
    if (transfer.route == Route::message) leader[find(transfer.from)] = find(transfer.to);
  }
  std::map<int, std::vector<int>> members;
  for (const auto& entry : leader) members[find(entry.first)].push_back(entry.first);
  std::map<int, std::vector<int>> groups;
  for (const auto& entry : leader) groups[entry.first] = members[find(entry.first)];
  return groups;
}

bool has_disjoint_pairs(const catalogue::Round& round) {
  std::map<int, catalogue::Flow> pairs;
  return std::ranges::all_of(round.flows, [&](catalogue::Flow flow) {
    return pairs.try_emplace(flow.from, pair_of(flow)).first->second == pair_of(flow) &&
           pairs.try_emplace(flow.to, pair_of(flow)).first->second == pair_of(flow);
  });
}

}  // namespace

Director::Director(const Plan& plan, TrafficSettings settings, Emit emit)
    : plan_(plan),
      settings_(std::move(settings)),
      emit_(std::move(emit)),
      ranks_(first_ranks_of(plan).back()),
      abilities_(ranks_),
      awaited_(ranks_),
      survey_(rails_as_configured(plan)) {}

std::vector<Outcome> Director::debrief(const Arrival& arrival) {
  Debrief debrief = decode<Debrief>(arrival.offer);
  if (!agenda_) abilities_.at(arrival.rank) = debrief.abilities;
  for (auto& leg : debrief.legs) legs_[leg.id].emplace_back(arrival.rank, std::move(leg));
  if (finished_ || --awaited_ > 0) return {};
  if (!agenda_)
    agenda_.emplace(plan_, settings_, abilities_, emit_, survey_.state() == RailSurvey::State::separate);
  if (round_) score_round();
  return next_orders();
}

void Director::score_round() {
  if (survey_.state() == RailSurvey::State::under_way) {
    for (const auto& [rank, leg] : legs_[0]) {
      if (!leg.wrong_data.empty())
        agenda_->scores().add_outcome(round_->flows.front(), TransferOutcome::wrong_data, leg.wrong_data);
    }
    return answer_survey(true);
  }
  std::optional<double> total = 0;
  for (std::size_t id = 0; id < round_->flows.size(); ++id) {
    const catalogue::Flow flow = round_->flows[id];
    const auto [outcome, rate] = agenda_->scores().add_result(flow, legs_[static_cast<int>(id)]);
    total = total && outcome == TransferOutcome::verified ? std::optional(*total + rate) : std::nullopt;
    for (const int end : {flow.from, flow.to}) failed_partners_.erase(end);
    if (agenda_->routing().rail_use(agenda_->current().test.method, flow) == RailUse::across)
      survey_.note_crossing_worked();
  }
  if (total && round_->total) agenda_->scores().add_total(*round_->total, *total);
}

std::vector<Outcome> Director::next_orders() {
  legs_.clear();
  const auto is_out = [&](catalogue::Flow flow) {
    return sitting_out_.contains(flow.from) || sitting_out_.contains(flow.to);
  };
  while (survey_.state() == RailSurvey::State::under_way && is_out(survey_.question()))
    survey_.pass_over(agenda_->routing());
  if (survey_.state() == RailSurvey::State::under_way) {
    constexpr std::uint64_t survey_bytes = 4096;
    return orders_for(round_.emplace(catalogue::Round{{survey_.question()}}),
                      {.bytes = survey_bytes, .retest = true});
  }
  while ((round_ = agenda_->next())) {
    if (keep_runnable(*round_)) return orders_for(*round_, agenda_->current());
    agenda_->note_nothing_to_run();
  }
  finished_ = true;
  std::vector<Outcome> farewells;
  for (const int rank : working_ranks()) farewells.push_back({.rank = rank, .offers = {encode(Orders{})}});
  return farewells;
}

// Returns whether any flow is left.
bool Director::keep_runnable(catalogue::Round& round) {
  const bool can_multicast = !multicast_failed_ && ranks_ - std::ssize(sitting_out_) >= 2;
  const std::size_t dropped = std::erase_if(round.flows, [&](catalogue::Flow flow) {
    const bool hopeless = sitting_out_.contains(flow.from) || sitting_out_.contains(flow.to) ||
                          (flow.to < 0 ? !can_multicast : dead_pairs_.contains(pair_of(flow)));
    if (hopeless) agenda_->scores().add_outcome(flow, TransferOutcome::skipped, "");
    return hopeless;
  });
  if (dropped > 0) round.total.reset();
  return !round.flows.empty();
}

// A pair's own communicator isolates it as well as a new one would, and saves seconds. Each takes memory on
// the GPU.
bool Director::may_keep_communicator(const std::vector<int>& group) {
  constexpr std::size_t most_for_a_rank = 16;
  if (group.size() != 2) return false;
  std::set<int>& one = kept_partners_[group[0]];
  std::set<int>& other = kept_partners_[group[1]];
  if (one.size() < most_for_a_rank && other.size() < most_for_a_rank) {
    one.insert(group[1]);
    other.insert(group[0]);
  }
  return one.contains(group[1]);
}

std::vector<Outcome> Director::orders_for(const catalogue::Round& round, const ScheduledCase& scheduled) {
  const Method& method = scheduled.test.method;
  const bool multicast = is_multicast(method.engine);
  std::vector<Transfer> transfers;
  std::map<int, std::vector<Transfer>> by_rank;
  for (const catalogue::Flow flow : round.flows) {
    transfers.push_back({static_cast<int>(transfers.size()), flow.from, flow.to,
                         agenda_->routing().route(method, flow), next_seed_++});
    for (const int rank : multicast ? working_ranks() : std::vector{flow.from, flow.to})
      by_rank[rank].push_back(transfers.back());
  }
  auto groups = message_groups(transfers);
  // Repeating a reduction would change its result.
  const bool can_repeat = method.engine != Engine::chase && !accumulates(method.engine);
  // A fabric's retests are held against its first rounds.
  const int wanted = scheduled.retest && !settings_.uses_map ? retest_iterations : settings_.iterations;
  const int iterations = method.engine == Engine::chase ? 1
                         : accumulates(method.engine)   ? std::min(wanted, most_accumulations)
                                                        : wanted;

  std::vector<Outcome> outcomes;
  for (auto& [rank, own] : by_rank) {
    const Orders orders{.transfers = std::move(own),
                        .method = method,
                        .participants = static_cast<int>(by_rank.size()),
                        .group = multicast ? working_ranks() : groups[rank],
                        .bytes = scheduled.bytes,
                        .iterations = iterations,
                        .samples = scheduled.samples,
                        .fresh_buffers = settings_.fresh_buffers,
                        .keep_busy = can_repeat && round.total.has_value(),
                        .keep_communicator = !multicast && may_keep_communicator(groups[rank])};
    outcomes.push_back({.rank = rank, .offers = {encode(orders)}});
  }
  awaited_ = outcomes.size();
  agenda_->scores().begin_round();
  return outcomes;
}

bool Director::recover(std::span<const Record> launch, const std::vector<int>& unfit) {
  Trouble trouble;
  std::set<int> halted;
  for (const auto& [rank, seconds, observed, number] : launch) {
    if (std::holds_alternative<record::HostLost>(observed))
      return false;  // Its ranks' numbers cannot be filled.
    if (std::holds_alternative<record::Halted>(observed)) halted.insert(rank);
    if (halted.contains(rank)) continue;  // Whatever follows a halt may come from the halt.
    if (const auto* stall = std::get_if<record::Stall>(&observed)) {
      trouble.try_emplace(rank, TransferOutcome::hang,
                          fmt::format("no progress for {:.0f} s", stall->seconds));
    } else if (const auto* error = std::get_if<record::Error>(&observed);
               error != nullptr && error->source != ErrorSource::software) {
      trouble.try_emplace(rank, TransferOutcome::error, error->message);
    } else if (const auto* ended = std::get_if<record::Ended>(&observed);
               ended != nullptr && ended->ending != Ending::by_launcher) {
      trouble.try_emplace(rank, TransferOutcome::error,
                          fmt::format("one of its ranks {}", name_of(ended->ending)));
    }
  }
  const std::size_t out_before = sitting_out_.size();
  sitting_out_.insert(unfit.begin(), unfit.end());
  // A rank that has failed by itself explains the others' trouble, and the round is simply run again without
  // it.
  const bool someone_failed = sitting_out_.size() > out_before;
  const bool is_surveying = survey_.state() == RailSurvey::State::under_way;
  const auto may_cross = [&](catalogue::Flow flow) {
    return agenda_->routing().may_cross_rails(is_surveying ? Method{} : agenda_->current().test.method, flow);
  };
  if (round_ && !someone_failed && std::ranges::any_of(round_->flows, may_cross))
    launches_across_rails_.push_back(launch_);
  if (round_ && someone_failed && !is_surveying) agenda_->put_back(*round_);
  const bool progressed = someone_failed || (round_ && recover_round(trouble));
  ++launch_;
  kept_partners_.clear();
  round_.reset();
  awaited_ = ranks_ - sitting_out_.size();
  return progressed && !finished_ && awaited_ >= 2;
}

bool Director::recover_round(const Trouble& trouble) {
  if (trouble.empty()) return false;
  if (survey_.state() == RailSurvey::State::under_way) {
    answer_survey(false);
    return true;
  }
  if (is_multicast(agenda_->current().test.method.engine)) return multicast_failed_ = true;
  // Where ranks have several partners, one pair's trouble spreads to others. Each is tried alone.
  if (!has_disjoint_pairs(*round_)) {
    for (auto flow = round_->flows.rbegin(); flow != round_->flows.rend(); ++flow)
      agenda_->put_back({{*flow}});
    return true;
  }
  // MPI makes ranks exit when another aborts, so of several pairs in trouble only those that hung are
  // certain.
  std::map<catalogue::Flow, catalogue::Round> troubled;
  catalogue::Round untouched;
  for (const catalogue::Flow flow : round_->flows) {
    (trouble.contains(flow.from) || trouble.contains(flow.to) ? troubled[pair_of(flow)] : untouched)
        .flows.push_back(flow);
  }
  if (!untouched.flows.empty()) agenda_->put_back(untouched);
  for (const auto& [pair, round] : troubled) {
    const auto& [outcome, detail] = trouble.at(trouble.contains(pair.from) ? pair.from : pair.to);
    if ((troubled.size() > 1 && outcome != TransferOutcome::hang) || awaits_survey(pair)) {
      agenda_->put_back(round);
      continue;
    }
    for (const catalogue::Flow flow : round.flows) fail(flow, outcome, detail);
  }
  return !troubled.empty();
}

bool Director::awaits_survey(catalogue::Flow failed) {
  if (!agenda_->routing().may_cross_rails(agenda_->current().test.method, failed)) return false;
  if (survey_.state() == RailSurvey::State::unknown) survey_.begin(agenda_->routing(), failed);
  return survey_.state() == RailSurvey::State::under_way;
}

void Director::answer_survey(bool worked) {
  survey_.answer(agenda_->routing(), worked);
  if (survey_.state() != RailSurvey::State::separate) return;
  emit_(0, record::RailsAreSeparate{launches_across_rails_});
  emit_(0, record::Notice{
               "Only transfers from one rail to another fail, so the rails are not joined, and those were "
               "left out. NCCL_CROSS_NIC=0 says so beforehand, and NCCL_CROSS_NIC=1 makes it a fault",
               true});
  agenda_->keep_to_rails();
}

std::size_t Director::launches_across_rails() const {
  return survey_.state() == RailSurvey::State::separate ? launches_across_rails_.size() : 0;
}

void Director::fail(catalogue::Flow flow, TransferOutcome outcome, const std::string& detail) {
  constexpr std::size_t hopeless_after = 3;  // Partners. Each failure costs a stall timeout and a launch.
  agenda_->scores().add_outcome(flow, outcome, detail);
  dead_pairs_.insert(pair_of(flow));
  for (const auto& [end, other] : {std::pair(flow.from, flow.to), std::pair(flow.to, flow.from)}) {
    failed_partners_[end].insert(other);
    if (failed_partners_[end].size() >= hopeless_after) sitting_out_.insert(end);
  }
}

void Director::close() {
  if (agenda_) agenda_->close();
}

std::vector<int> Director::working_ranks() const {
  std::vector<int> ranks;
  for (int rank = 0; rank < ranks_; ++rank) {
    if (!sitting_out_.contains(rank)) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace mndiag::traffic
