#include "workloads/checks/local_probe.hpp"

#include <fmt/format.h>

namespace mndiag::workload {
namespace {

GemmShape probe_shape(const Device& device) {
  const int side = device.properties().gemm_side / 4;
  return {side, side, side};
}

}  // namespace

LocalProbe::LocalProbe(Rank& rank)
    : rank_(rank),
      lane_(rank, "probe", Reach::local, Priority::high),
      gemm_(rank, lane_, probe_shape(rank.device())),
      gemm_tally_(rank.device()),
      copy_tally_(rank.device()),
      source_(rank.device().allocate(rank.device().properties().transfer_bytes / 16, Memory::device)),
      destination_(rank.device().allocate(source_.bytes, Memory::device)) {}

record::Probe LocalProbe::run(Seconds time_limit) {
  rank_.resume_until(Clock::now() + std::chrono::duration_cast<Clock::duration>(time_limit));
  const char* waiting_for = "its earlier work did not end, even with its communication aborted";
  try {
    rank_.wait([&] { return rank_.device().idle(); });
    waiting_for = "a small GEMM and copy did not finish";
    multiply_and_copy();
    return {ProbeOutcome::passed, ""};
  } catch (const WrongData& error) {
    return {ProbeOutcome::wrong_data, fmt::format("{}: {}", error.activity, error.what())};
  } catch (const Halted&) {
    return {ProbeOutcome::stalled, waiting_for};
  }
}

void LocalProbe::multiply_and_copy() {
  constexpr std::uint32_t repeats = 4;
  const unsigned blocks = rank_.device().properties().multiprocessors;
  Stream& stream = lane_.stream();
  const auto enqueue = [&](std::size_t slot) {
    gemm_tally_.begin(stream);
    copy_tally_.begin(stream);
    for (std::uint32_t i = 0; i < repeats; ++i) {
      gemm_.enqueue(gemm_tally_);
      const kernels::Pattern pattern{i};
      fill(stream, source_, pattern, blocks);
      fill(stream, destination_, pattern.poison(), blocks);
      stream.copy(destination_, source_);
      copy_tally_.verify(stream, destination_, pattern, blocks);
    }
    gemm_tally_.end(stream, slot);
    copy_tally_.end(stream, slot);
  };
  lane_.run(enqueue, [&](std::size_t slot) {
    VerifiedGemm::require_identical(gemm_tally_, slot, repeats);
    if (const auto wrong = copy_tally_.wrong_words(slot, repeats); wrong != 0) {
      throw WrongData("copy", fmt::format("{} word(s) changed in a copy within the device", wrong));
    }
  });
}

}  // namespace mndiag::workload
