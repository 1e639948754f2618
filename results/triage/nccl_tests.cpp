#include "results/triage/nccl_tests.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "results/model/text.hpp"

namespace mndiag::triage {

void NcclTestsReader::read(std::string_view lines) {
  for (const auto line : words(lines, "\r\n")) read_line(line);
}

std::vector<SizeSweep> NcclTestsReader::finish() {
  end_sweep();
  return std::move(sweeps_);
}

void NcclTestsReader::read_line(std::string_view line) {
  static const RE2 label(R"(^\s*(?:\d+: |\[\d+,\d+\]<std\w+>:|\d{4}-\d\d-\d\dT[\d:.]+Z ))", RE2::Latin1);
  static const RE2 log(R"((?:\[[\d: -]+\] )?[A-Za-z_][\w.-]*:\d+:\d+ \[\d+\] .*NCCL (?:INFO|WARN).*)",
                       RE2::Latin1);
  std::string text(line);
  RE2::Replace(&text, label, "");
  const bool interrupted = contains(text, "NCCL ") && RE2::Replace(&text, log, "");
  if (!read_remark(text)) read_row(text, interrupted);
}

bool NcclTestsReader::read_remark(const std::string& text) {
  static const RE2 start(R"(#\s+Collective test starting: (\w{1,40}?)(?:_perf\w*)?\s*$)", RE2::Latin1);
  static const RE2 settings(R"(#\s+nThread\s)", RE2::Latin1);
  static const RE2 rank(R"(#\s+Rank\s+\d+\s.*\son\s+([\w.-]{1,253})\s+device\s)", RE2::Latin1);
  static const RE2 bounds(R"(#\s+Out of bounds values\s*:\s*(\d+))", RE2::Latin1);
  static const RE2 failure(R"((Test (?:NCCL|CUDA) failure.{0,160}|Test timeout.{0,160}))", RE2::Latin1);
  std::string value;
  const auto cells = words(text);
  if (RE2::PartialMatch(text, start, &value)) {
    end_sweep();
    sweep_.collective = value;
  } else if (RE2::PartialMatch(text, settings)) {
    if (sweep_.ranks > 0 || !columns_.empty()) end_sweep();
  } else if (RE2::PartialMatch(text, rank, &value)) {
    if (!columns_.empty()) end_sweep();
    ++sweep_.ranks;
    if (std::find(sweep_.hosts.rbegin(), sweep_.hosts.rend(), value) == sweep_.hosts.rend())
      sweep_.hosts.push_back(value);
  } else if (contains(text, "busbw") && std::ranges::count(cells, "size") > 0) {
    if (!columns_.empty()) end_sweep();
    columns_.assign(std::ranges::find(cells, "size"), cells.end());
  } else if (RE2::PartialMatch(text, bounds, &value)) {
    sweep_.wrong_data |= value != "0";
    sweep_.complete = true;
  } else if (RE2::PartialMatch(text, failure, &value)) {
    if (sweep_.error.empty()) sweep_.error = printable(trim(value));
  } else {
    return trim(text).starts_with('#');
  }
  return true;
}

// A row is printed in pieces, and NCCL's log can come between them.
void NcclTestsReader::read_row(const std::string& text, bool interrupted) {
  const auto cells = words(text);
  if (cells.empty() || columns_.empty()) return;
  const bool begins = cells.size() >= 3 && parse_integer(cells[0]) && parse_integer(cells[1]) &&
                      std::isalpha(static_cast<unsigned char>(cells[2].front())) != 0 && cells[2] != "N/A";
  if (begins) row_.clear();
  if (!begins && (row_.empty() || !parse_real(cells[0]))) return;
  row_.insert(row_.end(), cells.begin(), cells.end());
  if (row_.size() >= columns_.size()) take_row();
  if (!interrupted) row_.clear();
}

void NcclTestsReader::take_row() {
  std::optional<double> best;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const auto number = parse_real(row_[i]);
    if (columns_[i] == "busbw" && number >= 0.0) best = std::max(best.value_or(0), *number);
    if (columns_[i] == "#wrong" && number > 0.0) sweep_.wrong_data = true;
  }
  if (const auto bytes = parse_integer(row_[0]); best && bytes > 0)
    rates_[*bytes] = std::max(rates_[*bytes], *best);
  row_.clear();
}

void NcclTestsReader::end_sweep() {
  for (const auto& [bytes, busbw] : rates_) sweep_.points.push_back({bytes, busbw});
  sweep_.source = source_;
  sweep_.saved = true;
  if (!columns_.empty() || sweep_.ranks > 0 || !sweep_.error.empty()) sweeps_.push_back(std::move(sweep_));
  sweep_ = {};
  rates_.clear();
  columns_.clear();
  row_.clear();
}

}  // namespace mndiag::triage
