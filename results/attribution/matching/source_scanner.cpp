#include "results/attribution/matching/source_scanner.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "results/model/text.hpp"

namespace mndiag::attribution {
namespace {

constexpr std::uint64_t opening_lines = 30;
constexpr std::size_t glance_bytes = 2048;
constexpr std::size_t longest_line = 256U << 10U;
constexpr std::size_t largest_block = 256U << 10U;

std::uint64_t count_line_ends(std::string_view text) {
  // In pieces whose count fits a byte, which the compiler turns into vector instructions.
  constexpr std::size_t piece = 128;
  std::uint64_t count = 0;
  for (; text.size() >= piece; text.remove_prefix(piece)) {
    std::uint8_t in_piece = 0;
    for (std::size_t at = 0; at < piece; ++at) in_piece += static_cast<std::uint8_t>(text[at] == '\n');
    count += in_piece;
  }
  return count + std::ranges::count(text, '\n');
}

// Just after the last line end in the text, or zero.
std::size_t last_line_start(std::string_view text) {
  const auto* end = static_cast<const char*>(memrchr(text.data(), '\n', text.size()));
  return end == nullptr ? 0 : end + 1 - text.data();
}

// Whether the carriage returns in a source's first line end lines. Those of a progress bar do not: it begins
// with one, or is short, and a message comes only after the last.
bool holds_several_lines(std::string_view line, const KeywordFinder& finder) {
  const std::size_t last_return = line.rfind('\r', line.find_last_not_of('\r'));
  if (last_return == std::string_view::npos) return false;
  return finder.find(line.substr(0, last_return)) != std::string_view::npos ||
         (!line.starts_with('\r') && line.size() > longest_line);
}

}  // namespace

void SourceScanner::feed(std::string_view block) {
  for (; block.size() > largest_block; block.remove_prefix(largest_block))
    feed(block.substr(0, largest_block));
  if (block.empty()) return;
  source_.has_text = source_.has_text || !trim(block).empty();
  buffer_ += block;
  std::size_t fresh = buffer_.size() - block.size();
  const std::size_t line_feed = block.find('\n');
  const std::size_t line_end = line_feed == std::string_view::npos ? buffer_.size() : fresh + line_feed;
  if (line_ == 1 && scanned_ == 0 && (line_end < buffer_.size() || line_end > longest_line)) {
    lines_end_in_returns_ = holds_several_lines(std::string_view(buffer_).substr(0, line_end), finder_);
    fresh = 0;
  }
  if (lines_end_in_returns_) {
    std::ranges::replace(std::span(buffer_).subspan(fresh, line_end - fresh), '\r', '\n');
    lines_end_in_returns_ = line_feed == std::string_view::npos;
  }
  if (const std::size_t whole = last_line_start(std::string_view(buffer_).substr(fresh)); whole > 0)
    scan_to(fresh + whole);
  if (buffer_.size() - scanned_ > longest_line) {
    // The end is read again with what follows, in case a message straddles the cut.
    scan_to(buffer_.size());
    scanned_ -= std::min(scanned_, glance_bytes / 2);
    glanced_ = scanned_;
  }
  forget_old_text();
}

// A position within the next line that matters, or npos.
std::size_t SourceScanner::next_to_read(std::string_view text) const {
  if (line_ <= opening_lines || reader_.wants_next_line()) return 0;
  if (!reader_.has_met_no_break_spaces()) return finder_.find(text);
  // Line by line, so that neither search runs far past what the other finds.
  for (std::size_t start = 0; start < text.size();) {
    const std::string_view line = text.substr(start, text.find('\n', start) - start);
    if (contains(line, no_break_space) || finder_.find(line) != std::string_view::npos) return start;
    start += line.size() + 1;
  }
  return std::string_view::npos;
}

void SourceScanner::scan_to(std::size_t end) {
  end = strip_escapes(buffer_, scanned_, end);
  while (scanned_ < end) {
    const std::string_view text = std::string_view(buffer_).substr(scanned_, end - scanned_);
    const std::size_t keyword = next_to_read(text);
    if (keyword == std::string_view::npos) return pass_over(end);
    const std::size_t start = last_line_start(text.substr(0, keyword));
    const std::string_view line = text.substr(start, text.find('\n', keyword) - start);
    pass_over(scanned_ + start);
    glance_back();
    reader_.read(line, line_);
    pass_over(std::min(end, scanned_ + line.size() + 1));
    glanced_ = scanned_;
  }
}

void SourceScanner::pass_over(std::size_t end) {
  line_ += count_line_ends(std::string_view(buffer_).substr(scanned_, end - scanned_));
  scanned_ = end;
}

void SourceScanner::glance_back() {
  const std::size_t start = std::max(glanced_, scanned_ - std::min(scanned_, glance_bytes));
  const std::string_view text = std::string_view(buffer_).substr(start, scanned_ - start);
  auto lines = split(text, '\n');
  lines.pop_back();
  // The first may be the end of a longer line, unless carriage returns divide it.
  if (start > glanced_ && !lines.empty())
    lines.front().remove_prefix(std::min(lines.front().find('\r'), lines.front().size()));
  std::uint64_t number = line_ - lines.size();
  for (const auto line : lines) reader_.glance(line, number++);
  glanced_ = scanned_;
}

void SourceScanner::forget_old_text() {
  // One byte more than a glance takes, so that it can tell that it starts within a line.
  const std::size_t old = scanned_ - std::min(scanned_, glance_bytes + 1);
  buffer_.erase(0, old);
  scanned_ -= old;
  glanced_ -= std::min(glanced_, old);
}

void SourceScanner::end_line() {
  if (scanned_ < buffer_.size()) feed("\n");
}

void SourceScanner::pause() {
  glance_back();
  buffer_.shrink_to_fit();
}

void SourceScanner::finish() {
  end_line();
  pause();
  reader_.finish();
}

}  // namespace mndiag::attribution
