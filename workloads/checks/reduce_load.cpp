#include "workloads/checks/reduce_load.hpp"

#include <fmt/format.h>

namespace mndiag::workload {
namespace {

constexpr const char* reduce_activity = "all-reduce";

Reach reach_of(const std::vector<int>& members, const Rank& rank) {
  if (members.size() == 1) return Reach::local;
  return members.size() == static_cast<std::size_t>(rank.count()) ? Reach::everyone : Reach::peers;
}

// The ring of ranks is covered in three turns of disjoint pairs. Returns -1 for a rank that sits out.
int partner_in_turn(int rank, int ranks, int turn) {
  const auto turn_of_pair_from = [&](int first) {
    return ranks % 2 == 1 && first == ranks - 1 ? 2 : first % 2;
  };
  const int previous = (rank + ranks - 1) % ranks;
  if (turn_of_pair_from(rank) == turn) return (rank + 1) % ranks;
  return turn_of_pair_from(previous) == turn ? previous : -1;
}

}  // namespace

ReduceLoad::ReduceLoad(Rank& rank, const std::vector<int>& members,
                       std::unique_ptr<Communicator> communicator, std::size_t bytes, unsigned max_blocks)
    : rank_(rank),
      size_(static_cast<std::uint32_t>(members.size())),
      position_(static_cast<std::uint32_t>(std::ranges::find(members, rank.number()) - members.begin())),
      max_blocks_(max_blocks),
      lane_(rank, reach_of(members, rank) == Reach::peers ? "all-reduce with one peer" : reduce_activity,
            reach_of(members, rank), Priority::high),
      input_(rank.device().allocate(bytes, Memory::device)),
      output_(rank.device().allocate(bytes, Memory::device)),
      input_tally_(rank.device()),
      output_tally_(rank.device()),
      stopwatch_(rank.device()),
      communicator_(std::move(communicator)) {
  if (rank.device().properties().is_host) return;
  order(1);
  rank.wait([&] { return pump(); });
}

bool ReduceLoad::pump() {
  communicator_->check();
  lane_.poll();
  while (submitted_ < ordered_ && lane_.has_room()) submit();
  return lane_.idle();
}

void ReduceLoad::submit() {
  const auto seed = static_cast<std::uint32_t>(submitted_++);
  const auto contribution = kernels::Pattern::contribution(seed, position_);
  const auto sum = kernels::Pattern::sum_of_contributions(seed, size_);
  Stream& stream = lane_.stream();
  const auto enqueue = [&](std::size_t slot) {
    input_tally_.begin(stream);
    output_tally_.begin(stream);
    fill(stream, input_, contribution, max_blocks_);
    fill(stream, output_, sum.poison(), max_blocks_);
    stopwatch_.time(stream, slot,
                    [&] { communicator_->run(stream, Collective::all_reduce, input_, output_); });
    input_tally_.verify(stream, input_, contribution, max_blocks_);
    output_tally_.verify(stream, output_, sum, max_blocks_);
    input_tally_.end(stream, slot);
    output_tally_.end(stream, slot);
  };
  lane_.submit(enqueue, [this](std::size_t slot) { collect(slot); });
}

void ReduceLoad::collect(std::size_t slot) {
  communicator_->check();  // A reduction that failed leaves wrong data, which is then no mismatch.
  if (const auto wrong = input_tally_.wrong_words(slot, 1); wrong != 0) {
    throw WrongData(reduce_activity,
                    fmt::format("{} word(s) of its own contribution changed in its memory", wrong));
  }
  if (const auto wrong = output_tally_.wrong_words(slot, 1); wrong != 0) {
    const std::string detail = fmt::format("{} word(s) of a sum are wrong", wrong);
    if (size_ == 1) throw WrongData(reduce_activity, detail);
    if (!saw_mismatch_) rank_.report(record::Mismatch{reduce_activity, false, detail});
    saw_mismatch_ = true;
    return;
  }
  seconds_.add(stopwatch_.seconds(slot));
  ++verified_;
}

double ReduceLoad::bus_gb_per_s() const {
  const double factor = size_ == 1 ? 1 : 2.0 * (size_ - 1) / size_;
  return static_cast<double>(input_.bytes) * factor / seconds_.median() / 1e9;
}

void trace_reduction(Rank& rank, std::size_t bytes, unsigned max_blocks) {
  constexpr int repeats = 16;
  if (rank.count() < 3) return;  // The one pair is the group that has just failed.
  for (int turn = 0; turn < 3; ++turn) {
    const int partner = partner_in_turn(rank.number(), rank.count(), turn);
    rank.watch().set_peer(partner);
    if (partner < 0) {
      rank.connect({});
      continue;
    }
    const std::vector pair{std::min(rank.number(), partner), std::max(rank.number(), partner)};
    ReduceLoad load(rank, pair, rank.connect(pair), bytes, max_blocks);
    load.order(repeats);
    rank.wait([&] { return load.pump(); });
    rank.report(record::PairCheck{reduce_activity, partner, !load.saw_mismatch()});
    load.close();
  }
}

}  // namespace mndiag::workload
