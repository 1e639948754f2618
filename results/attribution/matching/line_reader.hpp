#pragma once

#include <optional>
#include <string>
#include <vector>

#include "results/attribution/matching/line_match.hpp"
#include "results/attribution/matching/tracebacks.hpp"

namespace mndiag::attribution {

// Text that was copied from a web page or a chat has these, and they hide keywords.
constexpr std::string_view no_break_space = "\xc2\xa0";

// Turns the lines of one source into events, and remembers what a line means for those that follow.
class LineReader {
 public:
  LineReader(const CompiledRules& rules, LogSource& source, EventStore& store)
      : rules_(rules), source_(source), store_(store) {}

  // Whether the next line matters even if it holds no keyword.
  [[nodiscard]] bool wants_next_line() const {
    return !awaiting_.empty() || fragment_ || table_ || minutes_.in_use() ||
           (source_.ras && source_.ras->wants_next_line());
  }
  [[nodiscard]] bool has_met_no_break_spaces() const { return met_no_break_spaces_; }
  void read(std::string_view line, std::uint64_t number);
  // A line without a keyword, for its time and for signs of progress.
  void glance(std::string_view line, std::uint64_t number);
  void finish();

  // Events that are not in the store yet, because the next lines may add to them.
  [[nodiscard]] std::vector<const Event*> unfinished() const;
  // Grows with whatever may change the answer.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }

 private:
  struct Awaiting {
    Event event;
    std::vector<const Pattern*> details;
    int lines_left;
  };
  struct Fragment {
    std::string text;
    std::uint64_t number;
    std::optional<int> task;
    std::optional<Event> event;  // What it says by itself.
  };

  // The start of a row of sacct's that has too few cells so far.
  struct BrokenRow {
    std::string text;
    std::uint64_t number;
  };

  bool read_job_table(std::string_view line, std::uint64_t number);
  bool continue_job_row(std::string_view line, std::uint64_t number);
  void add_job_row(std::optional<JobRow> row, std::uint64_t number);
  void read_piece(std::string_view line, std::uint64_t number);
  bool read_ras_report(std::string_view message, std::uint64_t number);
  LineMatch match_piece(std::string_view line, LinePrefix prefix, std::uint64_t number);
  void note_prefix(const LinePrefix& prefix, std::uint64_t number);
  void note_progress(std::string_view line, const LinePrefix& prefix, std::uint64_t number);
  void offer_details(std::string_view line, const LinePrefix& prefix);
  bool complete_fragment(std::string_view continuation);
  void drop_fragment();
  void locate(Event& event, std::uint64_t number);
  void accept(Event event);
  void store(Event event);

  const CompiledRules& rules_;
  LogSource& source_;
  EventStore& store_;
  std::vector<Awaiting> awaiting_;
  std::optional<Fragment> fragment_;
  std::optional<JobTable> table_;
  std::optional<BrokenRow> broken_row_;
  Tracebacks tracebacks_;
  MinuteStamps minutes_;
  std::string heading_host_;
  std::string heading_device_;
  std::uint64_t revision_ = 0;
  bool met_no_break_spaces_ = false;
};

}  // namespace mndiag::attribution
