#include "results/triage/nccl_tests.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <filesystem>

#include "results/logs/line_prefix.hpp"
#include "results/logs/nccl_lines.hpp"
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
  // A row's figures may run into the host's name.
  const auto log = nccl_messages(line);
  const std::size_t end =
      log.empty() ? line.size() : line.find_first_not_of("0123456789.-", log.front().begin);
  const bool interrupted = !log.empty();
  const std::string text(parse_prefix(line.substr(0, end)).message);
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
  // Old versions leave the reduction blank where there is none.
  const auto redop = std::ranges::find(columns_, "redop") - columns_.begin();
  if (redop < std::min(std::ssize(columns_), std::ssize(row_)) && parse_real(row_[redop]))
    row_.insert(row_.begin() + redop, "blank");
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
  if (parse_integer(row_[1]) > 0) last_row_ = row_;
  row_.clear();
}

// Before June 2025, nccl-tests does not print its collective. A row shows it: whether it reduces, has a root,
// and counts the whole or a rank's share. alltoall alone is not checked in place. Empty where that is not
// enough.
std::string NcclTestsReader::collective_of_last_row() const {
  const auto cell = [&](std::string_view column, bool is_last = false) {
    std::string found;
    for (std::size_t i = 0; i < columns_.size() && i < last_row_.size(); ++i) {
      if (columns_[i] == column && (is_last || found.empty())) found = last_row_[i];
    }
    return found;
  };
  const std::string type = cell("type");
  const int width = contains(type, "64") || type == "double"  ? 8
                    : contains(type, "32") || type == "float" ? 4
                    : contains(type, "16") || type == "half"  ? 2
                                                              : 1;
  const bool is_shared_out = parse_real(cell("size")) > width * parse_real(cell("count")).value_or(0);
  const bool has_root = parse_integer(cell("root")) >= 0;
  const std::string redop = cell("redop");
  const char* check = cell("#wrong").empty() ? "error" : "#wrong";
  if (!redop.empty() && redop != "none" && redop != "blank")
    return has_root ? "reduce" : is_shared_out ? "reduce_scatter" : "all_reduce";
  if (!is_shared_out) return has_root ? "broadcast" : "sendrecv";
  if (!has_root && (redop.empty() || cell(check, true) != "N/A")) return "all_gather";
  if (!has_root && (redop == "blank" || cell(check) != "N/A")) return "alltoall";
  const std::string name = std::filesystem::path(source_).filename();
  for (const char* collective : {"all_gather", "alltoall", "scatter", "gather"}) {
    if (contains(name, collective)) return collective;
  }
  return "";
}

void NcclTestsReader::end_sweep() {
  if (sweep_.collective.empty() && !last_row_.empty()) sweep_.collective = collective_of_last_row();
  last_row_.clear();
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
