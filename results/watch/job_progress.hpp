// A job's progress, as a function of its lines and of when they came. It reads no clock.
#pragma once

#include <algorithm>

#include "results/watch/rhythm.hpp"
#include "results/watch/step_lines.hpp"
#include "results/watch/stragglers.hpp"

namespace mndiag::watch {

// In seconds.
struct Patience {
  double hang = 8;  // The least silence that is a hang.
  double pause = 600;
  double startup = 1800;
};

enum class JobPhase { starting, stepping, pausing, finished };

struct Silence {
  JobPhase phase = JobPhase::starting;
  double seconds = 0;
  double limit = 0;
  double usual = 0;  // Between two step lines; zero if that is not known.
  std::optional<std::int64_t> last_step;

  [[nodiscard]] bool is_too_long() const { return seconds > limit; }
};

class JobProgress {
 public:
  JobProgress(double start, Patience patience, StepReader steps, OriginReader origins);

  // Times must not go back.
  LineKind add(double time, const std::string& log, std::string_view line);
  // The time up to now is not to count, as when the job was suspended.
  void excuse(double now);
  // The times so far were guesses: good enough for the rhythm, but not for comparing ranks.
  void forget_timing();

  [[nodiscard]] Silence silence(double now) const;
  [[nodiscard]] std::optional<Lag> lag() const;
  [[nodiscard]] bool all_stepped_after(double time) const;
  [[nodiscard]] std::vector<LineOrigin> short_of_the_rest() const;

 private:
  struct Counter {
    Rhythm rhythm;
    Stragglers writers;
    std::int64_t highest = -1;
    std::uint64_t advances = 0;
    double advanced = 0;
    bool at_total = false;
    // Announced before and after the highest step. The first still holds for ranks that have yet to log that
    // step.
    std::optional<LineKind> pause_before;
    std::optional<LineKind> pause_after;
  };
  struct PauseRecord {
    int count = 0;
    double longest = 0;

    void lasted(double seconds) { longest = std::max(longest, seconds); }
  };

  void add_step(double time, const LineOrigin& origin, const ProgressLine& line);
  void advance(Counter& counter, double time, std::int64_t step);
  void announce(double time, LineKind pause, const ProgressLine& line);
  void end_pause(double time);
  [[nodiscard]] double pause_limit(std::optional<LineKind> pause) const;

  Patience patience_;
  StepReader steps_;
  OriginReader origins_;
  std::map<std::string, Counter> counters_;
  std::string lead_;  // The counter that the job is judged by.
  double last_sign_;  // Of progress, or of a pause's.
  double last_line_;
  double unannounced_ = 0;  // The longest silence outside a pause since the lead last advanced.
  bool finished_ = false;
  std::optional<LineKind> pause_;
  std::optional<std::int64_t> pause_number_;
  std::map<LineKind, PauseRecord> pauses_;
};

}  // namespace mndiag::watch
