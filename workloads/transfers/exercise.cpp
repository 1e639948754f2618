#include "workloads/transfers/exercise.hpp"

#include <fmt/format.h>

namespace mndiag::workload {

// The lanes take turns, so none has a reason to give way to another.
Workbench::Workbench(Rank& rank_of_bench)
    : rank(rank_of_bench),
      setup(rank, "filling and checking", Reach::local, Priority::high),
      copies(rank, "a transfer", Reach::peers, Priority::high),
      messages(rank, "a transfer", Reach::peers, Priority::high),
      pool(rank.device()),
      blocks_(4 * rank.device().properties().multiprocessors),
      tally_(rank.device()) {}

void Workbench::fill_now(Region region, kernels::Pattern pattern) {
  setup.run([&](std::size_t) { fill(setup.stream(), region, pattern, blocks_); });
}

std::uint64_t Workbench::count_wrong_words(Region region, kernels::Pattern pattern) {
  std::uint64_t wrong = 0;
  const auto check = [&](std::size_t slot) {
    tally_.begin(setup.stream());
    tally_.verify(setup.stream(), region, pattern, blocks_);
    tally_.end(setup.stream(), slot);
  };
  setup.run(check, [&](std::size_t slot) { wrong = tally_.wrong_words(slot, 1); });
  return wrong;
}

void Workbench::require_intact(Region source, kernels::Pattern pattern) {
  if (const auto wrong = count_wrong_words(source, pattern); wrong != 0) {
    throw WrongData("a transfer's source",
                    fmt::format("{} word(s) changed in the device's own memory", wrong));
  }
}

}  // namespace mndiag::workload
