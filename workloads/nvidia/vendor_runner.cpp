#include "workloads/nvidia/vendor_runner.hpp"

#include <unistd.h>

#include <cstdio>

#include "results/model/text.hpp"
#include "workloads/catalogue/nvidia_parameters.hpp"
#include "workloads/catalogue/parameters.hpp"
#include "workloads/nvidia/child_program.hpp"
#include "workloads/nvidia/log_sieve.hpp"
#include "workloads/rank/rank.hpp"

namespace mndiag::workload {
namespace {

using namespace std::chrono_literals;

// How long a condition has held without a break.
class Spell {
 public:
  Seconds update(bool holds) {
    if (!holds || !held_) since_ = Clock::now();
    held_ = holds;
    return holds ? Clock::now() - since_ : Seconds(0);
  }

 private:
  Clock::time_point since_;
  bool held_ = false;
};

// The program takes the GPU whose ordinal is its local rank.
void expose_only_own_gpus(const Assignment& assignment) {
  std::vector<std::string> uuids;
  for (const auto& seat : assignment.host_devices) uuids.push_back(seat.uuid);
  if (uuids.front().starts_with("GPU-")) setenv("CUDA_VISIBLE_DEVICES", join(uuids, ",").c_str(), 1);
}

// A program that failed at once would otherwise make the hosts that are a moment behind look guilty.
void wait_for_all_ranks(Link& link) {
  Rank rank(link);
  try {
    rank.meet();
  } catch (const Halted&) {
    rank.report(record::Probe{});
    while (true) pause();
  }
}

class VendorRunner {
 public:
  explicit VendorRunner(Link& link)
      : link_(link),
        stall_(link.assignment().stall_seconds),
        time_to_run_(catalogue::Parameters("mnubergemm", link.assignment().parameters).real("time_to_run")),
        child_(catalogue::nvidia_command(link.assignment().parameters, link.assignment().ranks)) {}

  // Returns whether the program ended well.
  bool follow() {
    while (!child_.ending()) {
      take(child_.read(50ms));
      keep_in_touch();
      if (must_give_up()) return halt();
    }
    // A process that it left behind may go on writing.
    for (int pieces = 0; pieces < 64; ++pieces) take(child_.read(0ms));
    sift("\n");
    return conclude(*child_.ending());
  }

  [[noreturn]] void linger() {
    while (true) {
      take(child_.read(50ms));
      keep_in_touch();
    }
  }

 private:
  void report(Observation observed) { link_.send(Record{.observed = std::move(observed)}); }

  void take(const std::string& output) {
    std::fwrite(output.data(), 1, output.size(), stdout);
    std::fflush(stdout);
    sift(output);
  }

  void sift(std::string_view output) {
    for (auto& message : sieve_.sift(output)) report(record::Logged{std::move(message)});
    if (sieve_.saw_message()) become_ready();
  }

  void become_ready() {
    if (state_.phase != launch_phase) return;
    state_.phase = "NVIDIA's mnubergemm";
    link_.send(Heartbeat{state_});
    report(record::Ready{});
  }

  void keep_in_touch() {
    const auto message = link_.receive(0ms);
    told_to_halt_ |= message && std::holds_alternative<Halt>(*message);
    if (Clock::now() - last_beat_ < std::min<Seconds>(stall_ / 8, 250ms)) return;
    last_beat_ = Clock::now();
    link_.send(Heartbeat{state_});
  }

  // The program shows no progress from rank to rank, so a hang shows only in its not ending.
  bool must_give_up() {
    if (const Seconds frozen = stopped_.update(child_.is_stopped()); frozen > stall_) {
      report(record::Silent{frozen.count(), true, state_});
      return true;
    }
    if (const Seconds late = loading_.update(sieve_.saw_start()) - time_to_run_; late > 4 * stall_) {
      report(record::Stall{"NVIDIA's mnubergemm, past its time_to_run,", true, late.count()});
      return true;
    }
    // After a fault it gets some time to say more, and to end by itself. The coordinator waits for 3 s.
    return erring_.update(sieve_.saw_error()) > stall_ || halting_.update(told_to_halt_) > 2s;
  }

  bool conclude(record::ProgramEnded ended) {
    const bool ended_well = ended.code == 0 && ended.signal == 0;
    if (!ended_well && !sieve_.saw_message()) {
      report(record::Ended{Ending::exited, state_});  // It never got going, which is no verdict.
      return false;
    }
    become_ready();
    report(ended);
    if (!ended_well) return halt();
    if (Clock::now() - started_ < time_to_run_ && !sieve_.saw_error())
      report(record::Notice{"NVIDIA's mnubergemm ended before its time_to_run"});
    report(record::Completed{.cases = 1, .verified_results = 1});
    return true;
  }

  bool halt() {
    report(record::Halted{state_});
    report(record::Probe{});
    return false;
  }

  Link& link_;
  Seconds stall_;
  Seconds time_to_run_;
  Clock::time_point started_ = Clock::now();
  ChildProgram child_;
  LogSieve sieve_;
  RankState state_;
  Clock::time_point last_beat_;
  bool told_to_halt_ = false;
  Spell stopped_;
  Spell loading_;
  Spell erring_;
  Spell halting_;
};

}  // namespace

void run_vendor_program(Link& link) {
  expose_only_own_gpus(link.assignment());
  wait_for_all_ranks(link);
  VendorRunner runner(link);
  // Exiting would make mpirun kill the other ranks before they have had their say.
  if (!runner.follow()) runner.linger();
}

}  // namespace mndiag::workload
