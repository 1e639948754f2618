#pragma once

#include <deque>
#include <map>

#include "orchestrator/run/traffic/schedule.hpp"
#include "results/model/samples.hpp"

namespace mndiag::traffic {

// Gathers the results of each case over all its passes, and emits one record for each of its flows.
class Scoreboard {
 public:
  Scoreboard(const Plan& plan, const TrafficSettings& settings, const Routing& routing, Emit emit)
      : plan_(plan), settings_(settings), routing_(routing), emit_(std::move(emit)) {}

  // What follows is about the case of that number.
  void turn_to(std::size_t number) { open_ = &sheets_[number]; }

  // What follows ran at the same time.
  void begin_round() { ++round_; }

  // `legs` are from all who saw the flow. Returns its outcome and, if it was verified, its rate.
  std::pair<TransferOutcome, double> add_result(catalogue::Flow flow,
                                                const std::vector<std::pair<int, Leg>>& legs);
  // A failure outweighs any success, and both outweigh being skipped.
  void add_outcome(catalogue::Flow flow, TransferOutcome outcome, const std::string& detail);
  void add_total(catalogue::Flow anchor, double rate) { open_->totals[anchor].add(rate); }

  void close_case(const ScheduledCase& scheduled);

  // Of the cases that are closed.
  [[nodiscard]] std::vector<verdicts::SentTransfer> transfers() const;

 private:
  struct Score {
    TransferOutcome outcome = TransferOutcome::skipped;
    std::string detail;
    Path path = Path::unknown;
    Samples values;
    int round = 0;
    Name from_adapter;
    Name to_adapter;
  };

  struct Sheet {
    std::map<catalogue::Flow, Score> scores;
    std::map<catalogue::Flow, Samples> totals;
  };

  void emit_samples(int rank, record::Figure figure, const Samples& values) const;
  void emit_rack_medians(const ScheduledCase& scheduled) const;

  const Plan& plan_;
  const TrafficSettings& settings_;
  const Routing& routing_;
  Emit emit_;
  int round_ = 0;
  std::map<std::size_t, Sheet> sheets_;
  Sheet* open_ = &sheets_[0];
  std::deque<std::pair<int, record::Transferred>> closed_;
};

}  // namespace mndiag::traffic
