#include "workloads/mnubergemm/mnubergemm.hpp"

#include <numeric>

#include "workloads/checks/paths.hpp"
#include "workloads/checks/reduce_load.hpp"
#include "workloads/mnubergemm/copy_load.hpp"
#include "workloads/mnubergemm/gemm_load.hpp"

namespace mndiag::workload {
namespace {

// The load runs in rounds. After each the ranks vote, and the lowest vote holds for all. A positive vote is
// the number of reductions in the next round.
enum Vote : std::int64_t { trace_reduction_vote = -2, trace_copy_vote = -1, stop_vote = 0 };

constexpr Seconds round_time = std::chrono::milliseconds(250);
constexpr int reduction_blocks = 8;

class Mnubergemm {
 public:
  explicit Mnubergemm(Rank& rank)
      : rank_(rank),
        // Filling and checking must leave most of the device to the GEMM.
        side_blocks_(std::max(1U, rank.device().properties().multiprocessors / 8)) {
    const auto activities = rank.parameters().list("activities");
    const auto wanted = [&](const char* name) { return std::ranges::count(activities, name) > 0; };
    const auto own_bytes = static_cast<std::int64_t>(rank.device().properties().transfer_bytes);
    const auto bytes = static_cast<std::size_t>(rank.meet({.vote = own_bytes}).lowest_vote);
    if (wanted("gemm")) gemm_.emplace(rank, activities.size() > 1);
    if (wanted("copy")) copy_.emplace(rank, bytes, side_blocks_);
    if (wanted("allreduce")) {
      std::vector<int> all(rank.count());
      std::iota(all.begin(), all.end(), 0);
      reduce_.emplace(rank, all, rank.connect(all, reduction_blocks), bytes / 4, side_blocks_);
    }
  }

  record::Completed run() {
    const Seconds total(rank_.parameters().real("time_to_run"));
    const Seconds unpulsed = gemm_ ? std::min<Seconds>(total / 10, std::chrono::seconds(10)) : Seconds(0);
    rank_.enter_phase("load");
    rank_.begin_measuring();
    const auto end = Clock::now() + total;
    run_load(total - unpulsed);
    trace_any_mismatch();
    // Last, because a device that overheats is slowest now.
    rank_.enter_phase("unpulsed GEMM");
    if (gemm_) gemm_->run_unpulsed(std::max<Seconds>(end - Clock::now(), unpulsed));
    rank_.enter_phase("wrap-up");
    return finish();
  }

 private:
  void run_load(Seconds duration) {
    const auto end = Clock::now() + duration;
    pump_local_work();
    // The last round may outlast the time, and more work would only hold it up.
    const auto keep_up = [&] { Clock::now() < end ? pump_local_work() : collect_local_work(); };
    for (std::int64_t reductions = 1; reductions > stop_vote;) {
      const auto start = Clock::now();
      if (reduce_) reduce_->order(reductions);
      rank_.wait([&] {
        keep_up();
        return reduce_ ? reduce_->pump() : Clock::now() >= std::min(start + round_time, end);
      });
      const auto now = Clock::now();
      const double fitting =
          static_cast<double>(reductions) * (std::min<Seconds>(round_time, end - now) / (now - start));
      // The unpulsed phase takes up a remainder that is too short for another reduction.
      const bool is_over = now >= end || (gemm_ && reduce_ && (end - now) * reductions < now - start);
      const std::int64_t vote =
          is_over ? stop_vote : std::clamp<std::int64_t>(std::llround(fitting), 1, 4 * reductions);
      reductions = rank_.meet({.vote = vote_given_mismatches(vote)}, keep_up).lowest_vote;
    }
    // However short the run, its duty is that of pulses which were sized for the load.
    rank_.wait([&] {
      if (!gemm_ || gemm_->has_followed_load()) return true;
      pump_local_work();
      return false;
    });
    if (gemm_) gemm_->drain();
    if (copy_) copy_->drain();
  }

  // Copies first, since the first pulses set the size of the next and must already share the device.
  void pump_local_work() {
    if (copy_) copy_->pump();
    if (gemm_) gemm_->pump();
  }

  void collect_local_work() {
    if (gemm_) gemm_->poll();
    if (copy_) copy_->poll();
  }

  [[nodiscard]] std::int64_t vote_given_mismatches(std::int64_t otherwise) const {
    if (reduce_ && reduce_->saw_mismatch()) return trace_reduction_vote;
    return copy_ && copy_->saw_mismatch() ? trace_copy_vote : otherwise;
  }

  void trace_any_mismatch() {
    const std::int64_t decision = rank_.meet({.vote = vote_given_mismatches(stop_vote)}).lowest_vote;
    if (decision == stop_vote) return;
    rank_.enter_phase("tracing wrong data");
    if (copy_) copy_->trace();
    if (decision == trace_reduction_vote) trace_reduction(rank_, reduce_->bytes(), side_blocks_);
    rank_.meet();
    throw Halted();
  }

  record::Completed finish() {
    record::Completed completed;
    const auto count = [&](std::uint64_t verified) {
      completed.cases += verified > 0 ? 1 : 0;
      completed.verified_results += verified;
    };
    if (gemm_) count(gemm_->report());
    if (copy_) count(copy_->report());
    if (reduce_) {
      rank_.report(record::Figure{.testcase = "allreduce",
                                  .statistic = "median",
                                  .value = reduce_->bus_gb_per_s(),
                                  .unit = "GB/s",
                                  .bytes = reduce_->bytes(),
                                  .path = least_path(rank_)});
      count(reduce_->verified());
    }
    rank_.meet();
    if (copy_) copy_->close();
    if (reduce_) reduce_->close();
    return completed;
  }

  Rank& rank_;
  unsigned side_blocks_;
  std::optional<GemmLoad> gemm_;
  std::optional<CopyLoad> copy_;
  std::optional<ReduceLoad> reduce_;
};

}  // namespace

record::Completed run_mnubergemm(Rank& rank) { return Mnubergemm(rank).run(); }

}  // namespace mndiag::workload
