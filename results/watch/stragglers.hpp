// Who is behind, among the writers of one counter.
#pragma once

#include <map>

#include "results/watch/latest_values.hpp"
#include "results/watch/line_origin.hpp"

namespace mndiag::watch {

struct Lag {
  std::vector<LineOrigin> writers;  // Empty when only the whole job's slowdown shows.
  std::string how;                  // What they do, to follow their names in a sentence.
};

class Stragglers {
 public:
  struct Writer {
    LineOrigin origin;
    std::int64_t step = 0;
    std::uint64_t steps = 0;
    double time = 0;
    double longest_gap = 0;
    Pace pace;
    LatestValues reported;  // The step times in its lines.
    LatestValues lateness;  // How long after the first writer it logged each step.
  };

  // Null for a new writer when there are too many.
  Writer* writer(const LineOrigin& origin);
  // The first of the writers has reached `step`.
  void job_reached(double time, std::int64_t step);
  void writer_reached(Writer& writer, double time, std::int64_t step, std::optional<double> seconds);

  // The times so far were guesses, which must not set anybody apart.
  void forget_timing();

  // A writer has stopped if the others went on for `patience` without it.
  [[nodiscard]] std::optional<Lag> find(double patience) const;
  // Whether every writer that was stepping has made a step after `time`.
  [[nodiscard]] bool all_stepped_after(double time) const;
  // Whether a writer that was stepping has yet to log `step`.
  [[nodiscard]] bool any_short_of(std::int64_t step) const;
  // The few that did not log the step that the others did.
  [[nodiscard]] std::vector<LineOrigin> short_of_the_rest() const;

 private:
  using Peers = std::vector<const Writer*>;

  [[nodiscard]] std::vector<Peers> peer_groups() const;
  [[nodiscard]] std::optional<Lag> slowdown() const;

  std::map<std::string, Writer> writers_;
  Pace job_;
  std::map<std::int64_t, double> first_logged_;
};

}  // namespace mndiag::watch
