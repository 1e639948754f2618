#pragma once

#include "workloads/rank/mirror.hpp"

namespace mndiag::workload {

// Enough threads for one quad each, in at most `max_blocks` blocks.
Grid grid_for(Region region, unsigned max_blocks);

void fill(Stream& stream, Region region, kernels::Pattern pattern, unsigned max_blocks);

// Counts the wrong words that the checks of one batch find.
class BatchTally {
 public:
  explicit BatchTally(Device& device) : tally_(device) {}

  [[nodiscard]] kernels::Tally* on_device() const { return tally_.on_device(); }

  void begin(Stream& stream) const { tally_.zero(stream); }
  void verify(Stream& stream, Region region, kernels::Pattern pattern, unsigned max_blocks) const;
  void end(Stream& stream, std::size_t slot) const { tally_.publish(stream, slot); }

  // Throws WrongData unless exactly `checks` ran, since a check that did not run finds nothing.
  [[nodiscard]] std::uint64_t wrong_words(std::size_t slot, std::uint64_t checks) const;

 private:
  Mirror<kernels::Tally> tally_;
};

}  // namespace mndiag::workload
