#include "results/logs/nccl_lines.hpp"

#include <algorithm>
#include <optional>

#include "results/logs/stamp.hpp"
#include "results/model/text.hpp"

namespace mndiag {
namespace {

// Takes the run of such characters that ends `text` off it.
std::string_view take_last(std::string_view& text, bool (*wanted)(char)) {
  std::size_t start = text.size();
  while (start > 0 && wanted(text[start - 1])) --start;
  const std::string_view taken = text.substr(start);
  text = text.substr(0, start);
  return taken;
}

std::optional<int> number_after(char mark, std::string_view& text) {
  const auto number = TextCursor{take_last(text, is_digit)}.number(1, 9);
  if (!number || !text.ends_with(mark)) return std::nullopt;
  text.remove_suffix(1);
  return static_cast<int>(*number);
}

// `before` ends where "NCCL INFO" begins. A source file, a function and a time may follow the prefix.
std::optional<NcclMessage> prefix_at_end_of(std::string_view before) {
  constexpr std::size_t longest_place = 200;
  constexpr std::size_t longest_host = 253;
  const std::size_t close = before.rfind(']');
  if (close == std::string_view::npos || before.size() - close > longest_place) return std::nullopt;
  before = before.substr(0, close);
  const auto gpu = number_after('[', before);
  const bool is_spaced = !take_last(before, [](char c) { return c == ' ' || c == '\t'; }).empty();
  const auto pid = gpu && is_spaced && number_after(':', before) ? number_after(':', before) : std::nullopt;
  std::string_view host = take_last(before, is_host_character);
  host.remove_prefix(std::min(host.find_first_not_of("-._"), host.size()));
  if (!pid || host.empty() || host.size() > longest_host) return std::nullopt;
  const std::size_t open = before.ends_with("] ") ? before.rfind('[') : std::string_view::npos;
  const bool is_stamped = open != std::string_view::npos && parse_stamp(before.substr(open + 1));
  return NcclMessage{is_stamped ? open : before.size(), host, *pid, *gpu};
}

}  // namespace

std::vector<NcclMessage> nccl_messages(std::string_view line) {
  std::vector<NcclMessage> messages;
  std::size_t text = 0;  // Where that of the last message begins.
  for (std::size_t mark = 0; (mark = line.find("NCCL ", mark)) != std::string_view::npos; ++mark) {
    TextCursor level{line.substr(mark + 5)};
    level.skip_spaces();
    if (!(level.skip("INFO") || level.skip("WARN") || level.skip("TRACE"))) continue;
    auto message = prefix_at_end_of(line.substr(text, mark - text));
    if (!message) continue;
    if (!messages.empty()) messages.back().text = trim(line.substr(text, message->begin));
    message->begin += text;
    message->text = trim(level.rest);
    messages.push_back(*message);
    text = line.size() - level.rest.size();
  }
  return messages;
}

void TornNames::add(const std::string& name, int pid, std::size_t lines) {
  constexpr std::size_t most_processes = 200'000;
  lines_[name] += lines;
  if (processes_ < most_processes && by_pid_[pid].insert(name).second) ++processes_;
}

std::map<std::string, std::string> TornNames::mended() const {
  // In containers every host has the same process ids. Sorted from their ends, the names that end alike are
  // neighbours, which saves comparing every two.
  const auto from_the_end = [](const std::string& a, const std::string& b) {
    return std::lexicographical_compare(a.rbegin(), a.rend(), b.rbegin(), b.rend());
  };
  std::map<std::string, std::string> whole;
  for (const auto& [pid, unsorted] : by_pid_) {
    std::vector<std::string> names(unsorted.begin(), unsorted.end());
    std::ranges::sort(names, from_the_end);
    for (auto shorter = names.begin(); shorter != names.end(); ++shorter) {
      for (auto longer = shorter + 1; longer != names.end() && longer->ends_with(*shorter); ++longer) {
        if (2 * lines_.at(*shorter) <= lines_.at(*longer)) whole.emplace(*shorter, *longer);
        if (2 * lines_.at(*longer) <= lines_.at(*shorter)) whole.emplace(*longer, *shorter);
      }
    }
  }
  // A stump such as "1" may be commoner than a name that was torn otherwise.
  for (auto& [torn, name] : whole) {
    while (whole.contains(name)) name = whole.at(name);
  }
  return whole;
}

}  // namespace mndiag
