#pragma once

#include <chrono>

#include "orchestrator/run/traffic/scoreboard.hpp"

namespace mndiag::traffic {

// Which round comes next: a pass of every case, then more passes while there is time, and then the retests
// that the results call for, until the deadline.
class Agenda {
 public:
  using Clock = std::chrono::steady_clock;

  Agenda(const Plan& plan, TrafficSettings settings, std::vector<Abilities> abilities, Emit emit,
         bool rails_are_separate, std::function<Clock::time_point()> now = Clock::now);

  // Empty when all is done. The round belongs to current().
  std::optional<catalogue::Round> next();
  // To be run before the rest.
  void put_back(catalogue::Round round) { queue_.push_front(std::move(round)); }
  // The last round had nothing left that could run. A pass of only such rounds is not repeated.
  void note_nothing_to_run() { ++empty_rounds_; }
  // From now on no transfer crosses from one rail to another. The open case starts its pass again.
  void keep_to_rails();
  // Keeps what the open cases have measured.
  void close();

  [[nodiscard]] const ScheduledCase& current() const { return cases_.at(position_); }
  [[nodiscard]] const TrafficSettings& settings() const { return settings_; }
  [[nodiscard]] const Routing& routing() const { return routing_; }
  Scoreboard& scores() { return scores_; }

  [[nodiscard]] double fraction_done() const;
  [[nodiscard]] double seconds_so_far() const { return seconds_since(start_); }
  [[nodiscard]] std::string step() const;

 private:
  enum class Lap { first_passes, repeats, retests, over };

  struct Effort {
    int passes = 0;
    double seconds = 0;
    double longest_pass = 0;
    bool is_closed = false;
  };

  void announce_plan();
  void drop_crossings(std::size_t first_case);
  void end_pass();
  bool start_pass();
  [[nodiscard]] bool has_time_to_repeat() const;
  [[nodiscard]] double seconds_per_case() const;
  void close_case(std::size_t number);
  void next_lap();
  [[nodiscard]] double seconds_since(Clock::time_point then) const {
    return std::chrono::duration<double>(now_() - then).count();
  }

  const Plan& plan_;
  TrafficSettings settings_;
  Routing routing_;
  Emit emit_;
  Scoreboard scores_;
  std::vector<ScheduledCase> cases_;
  std::vector<Effort> efforts_ = std::vector<Effort>(cases_.size());
  Lap lap_ = Lap::first_passes;
  std::size_t position_ = 0;
  std::deque<catalogue::Round> queue_;
  std::size_t empty_rounds_ = 0;
  bool rails_are_separate_;
  std::function<Clock::time_point()> now_;
  Clock::time_point start_ = now_();
  std::optional<Clock::time_point> pass_start_;
};

}  // namespace mndiag::traffic
