#pragma once

#include <string>
#include <string_view>

#include "results/attribution/matching/line_reader.hpp"

namespace mndiag::attribution {

// Takes a source in blocks of any size, and gives a LineReader the few lines that matter: those with a
// keyword, the first of the source, and a glance at those just before a keyword and just before the end.
class SourceScanner {
 public:
  SourceScanner(const CompiledRules& rules, LogSource& source, EventStore& store)
      : finder_(rules.finder), source_(source), reader_(rules, source, store) {}

  void feed(std::string_view block);
  // Ends a line that lacks its end.
  void end_line();
  // No more is expected for now.
  void pause();
  void finish();

  [[nodiscard]] const LineReader& reader() const { return reader_; }

 private:
  [[nodiscard]] std::size_t next_to_read(std::string_view text) const;
  void scan_to(std::size_t end);
  void pass_over(std::size_t end);
  void glance_back();
  void forget_old_text();

  const KeywordFinder& finder_;
  LogSource& source_;
  LineReader reader_;
  std::string buffer_;
  std::size_t scanned_ = 0;  // These two are positions in the buffer.
  std::size_t glanced_ = 0;
  std::uint64_t line_ = 1;  // The number of the line at `scanned_`.
  bool lines_end_in_returns_ = false;
};

}  // namespace mndiag::attribution
