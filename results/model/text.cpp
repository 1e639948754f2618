#include "results/model/text.hpp"

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <ctime>
#include <map>
#include <numeric>

#include "results/model/fields.hpp"

namespace mndiag {
namespace {

template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// The length of the printable character at the start of `text`, or zero.
std::size_t printable_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U; };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7f ? 1 : 0;
  if (byte(0) < 0xc2 || byte(0) > 0xf4) return 0;
  const std::size_t length = byte(0) < 0xe0 ? 2 : byte(0) < 0xf0 ? 3 : 4;
  std::uint32_t code = byte(0) & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0U) != 0x80) return 0;
    code = code << 6U | (byte(i) & 0x3fU);
  }
  const std::uint32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;  // Below 0xa0 are controls.
  const bool excluded =
      (code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff || code > 0x10ffff;
  return code >= least && !excluded ? length : 0;
}

// Two letters that have changed places are one edit. Past `enough`, the answer is only known to be more.
std::size_t edit_distance(std::string_view a, std::string_view b, std::size_t enough) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  std::vector<std::size_t> two_above = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1), above[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
    if (std::ranges::min(row) > enough) return enough + 1;
  }
  return row.back();
}

// What is left of "--name" or "group.name".
std::string_view own_name(std::string_view word) {
  word.remove_prefix(word.rfind('.') + 1);
  return word.substr(std::min(word.find_first_not_of('-'), word.size()));
}

}  // namespace

std::vector<std::string_view> split_names(std::string_view names) { return words(names, ", "); }

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const std::size_t first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

std::string upper_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return result;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos;
       text.remove_prefix(end + 1)) {
    pieces.push_back(text.substr(0, end));
  }
  pieces.push_back(text);
  return pieces;
}

std::vector<std::string_view> words(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0;
       (start = text.find_first_not_of(separators, start)) != std::string_view::npos;) {
    pieces.push_back(text.substr(start, text.find_first_of(separators, start) - start));
    start += pieces.back().size();
  }
  return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  return fmt::format("{}", fmt::join(pieces, separator));
}

std::optional<std::int64_t> parse_integer(std::string_view text) { return parse_number<std::int64_t>(text); }

std::optional<double> parse_real(std::string_view text) {
  const auto value = parse_number<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    result += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string quote(std::string_view text) {
  constexpr std::size_t limit = 100;
  return fmt::format("'{}{}'", printable(text.substr(0, limit)), text.size() > limit ? "..." : "");
}

std::string shell_quote(std::string_view word) {
  const auto plain = [](unsigned char c) {
    return (c < 0x80 && std::isalnum(c) != 0) || contains("_-+=/.,:@", std::string(1, static_cast<char>(c)));
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  std::string result = "'";
  for (const char c : word) {
    // csh expands ! even inside single quotes.
    result += c == '\'' || c == '!' ? fmt::format("'\\{}'", c) : std::string(1, c);
  }
  return result + "'";
}

std::string shell_command(const std::vector<std::string>& arguments) {
  std::string command;
  for (const auto& argument : arguments) command += (command.empty() ? "" : " ") + shell_quote(argument);
  return command;
}

std::vector<std::string> split_command(std::string_view command) {
  std::vector<std::string> arguments;
  bool in_word = false;
  char open_quote = 0;
  for (std::size_t i = 0; i < command.size(); ++i) {
    const char c = command[i];
    const bool separates = open_quote == 0 && contains(" \t\n", command.substr(i, 1));
    if (!separates && !in_word) arguments.emplace_back();
    in_word = !separates;
    if (separates) continue;
    if (c == '\\' && open_quote != '\'' && i + 1 < command.size()) {
      arguments.back() += command[++i];
    } else if (open_quote == 0 ? c == '"' || c == '\'' : c == open_quote) {
      open_quote = open_quote == 0 ? c : '\0';
    } else {
      arguments.back() += c;
    }
  }
  return arguments;
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string suggestion(std::string_view word, const std::vector<std::string>& candidates) {
  const std::string typed = lower_case(word.substr(0, 100));
  const std::size_t most_edits = std::min<std::size_t>(own_name(typed).size() / 3, 4);
  std::multimap<std::size_t, std::string> close;
  for (const auto& candidate : candidates) {
    const std::string name = lower_case(candidate);
    const bool is_cut_short = own_name(typed).size() >= 3 && name.starts_with(typed);
    const std::size_t gap = std::max(name.size(), typed.size()) - std::min(name.size(), typed.size());
    const std::size_t edits = is_cut_short || gap > most_edits ? gap : edit_distance(typed, name, most_edits);
    if (is_cut_short || edits <= most_edits) close.emplace(edits, candidate);
  }
  return close.empty() ? "" : fmt::format("; did you mean '{}'?", close.begin()->second);
}

std::optional<double> time_in_document(const std::string& text) {
  std::tm fields{.tm_isdst = -1};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &fields);
  if (rest == nullptr) return std::nullopt;
  rest += std::strspn(rest, ".0123456789");
  if (*rest == '\0') return static_cast<double>(std::mktime(&fields));
  std::tm zone{};
  if (strptime(rest, "%z", &zone) == nullptr) return std::nullopt;
  return static_cast<double>(timegm(&fields) - zone.tm_gmtoff);
}

std::string utc_text(std::chrono::system_clock::time_point time) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

}  // namespace mndiag
