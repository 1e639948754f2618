#pragma once

#include <set>

#include "orchestrator/run/journal.hpp"
#include "orchestrator/run/meetings.hpp"
#include "orchestrator/run/roll_call.hpp"
#include "orchestrator/run/stage_clock.hpp"
#include "orchestrator/run/traffic/director.hpp"

namespace mndiag::run {

// Follows one launch to its end. After a fault it halts the ranks and gathers the evidence that tells the
// culprit from those that only waited. It judges nothing.
class Supervisor final : private Journal::Listener {
 public:
  // `director` is null except for a transfer workload.
  Supervisor(const RunContext& run, Journal& journal, StageClock& clock, traffic::Director* director);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() override { journal_.listen(nullptr); }

  // Returns whether the ranks completed. Throws CannotProceed if they could not be started, or if the head
  // lost every host or is in trouble itself.
  bool run();
  [[nodiscard]] Progress progress() const;

 private:
  void on_record(const Record& record) override;
  void on_arrival(Arrival arrival) override;
  void on_daemon_ended(std::size_t host, os::ExitStatus status) override;

  bool in_trouble();
  void halt_and_gather();
  void await_the_silent(RollCall::Milestone enough);
  void note_loss_of_mpirun(const std::string& loss, bool from_outside);

  [[nodiscard]] std::set<int> ranks_to_probe() const;
  void probe_in_fresh_processes(const std::set<int>& ranks);
  [[nodiscard]] std::string bootstrap_on(std::size_t host) const;
  [[nodiscard]] std::string output_of(std::size_t host) const;
  [[nodiscard]] std::string read_the_logs() const;
  [[nodiscard]] std::vector<Problem> launch_mishaps();
  [[nodiscard]] std::vector<Problem> launch_problems(bool timed_out);

  const RunContext& run_;
  Journal& journal_;
  StageClock& clock_;
  traffic::Director* director_;
  RollCall roll_;
  Meetings meetings_;
  std::optional<Launcher> launcher_;
  os::Clock::time_point last_look_at_mpirun_;
  std::optional<os::Clock::time_point> measuring_since_;
  std::string launcher_loss_;

  os::Seconds longest_draining_{0};
  std::optional<Record> fault_;  // The first.
};

}  // namespace mndiag::run
