#pragma once

#include "results/watch/latest_values.hpp"

namespace mndiag::watch {

// How long one of a job's counters may stand still, judged by how it has moved so far.
class Rhythm {
 public:
  // The counter has reached `step`, after `silence` in which the job announced nothing.
  void add(double time, std::int64_t step, double silence);

  // Whether there have been enough steps to tell.
  [[nodiscard]] bool is_known() const;
  // The time between two step lines.
  [[nodiscard]] double usual() const { return usual_; }
  // The silence after the latest step that is not yet a hang; at least `least`.
  [[nodiscard]] double limit(double least) const;

 private:
  // A silence far beyond the usual, which ended: a checkpoint or an evaluation that the job did not announce.
  struct Pause {
    double time;
    std::int64_t after_step;
    double seconds;
  };

  [[nodiscard]] bool pause_may_be_due() const;

  LatestValues gaps_;
  double usual_ = 0;
  std::deque<Pause> pauses_;
  std::optional<double> time_;
  std::int64_t step_ = 0;
};

}  // namespace mndiag::watch
