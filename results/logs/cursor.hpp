#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace mndiag {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool is_host_character(char c) {
  return is_letter(c) || is_digit(c) || c == '-' || c == '.' || c == '_';
}

// Reads the front of a text. What fails to read consumes nothing; to try several steps, work on a copy.
struct TextCursor {
  std::string_view rest;

  [[nodiscard]] char peek(std::size_t ahead = 0) const { return ahead < rest.size() ? rest[ahead] : '\0'; }

  bool skip(std::string_view literal) {
    if (!rest.starts_with(literal)) return false;
    rest.remove_prefix(literal.size());
    return true;
  }

  bool skip_one_of(std::string_view characters) {
    if (rest.empty() || characters.find(rest.front()) == std::string_view::npos) return false;
    rest.remove_prefix(1);
    return true;
  }

  template <class Predicate>
  std::string_view take_while(const Predicate& wanted) {
    std::size_t length = 0;
    while (length < rest.size() && wanted(rest[length])) ++length;
    const std::string_view taken = rest.substr(0, length);
    rest.remove_prefix(length);
    return taken;
  }

  bool skip_spaces() {
    return !take_while([](char c) { return c == ' ' || c == '\t'; }).empty();
  }

  // A whole run of digits, of a length within the limits.
  std::optional<std::int64_t> number(std::size_t shortest = 1, std::size_t longest = 18) {
    TextCursor after = *this;
    const std::string_view digits = after.take_while(is_digit);
    if (digits.size() < shortest || digits.size() > longest) return std::nullopt;
    std::int64_t value = 0;
    for (const char digit : digits) value = value * 10 + (digit - '0');
    *this = after;
    return value;
  }

  // ".25" or ",25"; zero if there is none.
  double fraction() {
    if (!is_digit(peek(1)) || !skip_one_of(".,")) return 0;
    double value = 0;
    double unit = 1;
    for (const char digit : take_while(is_digit)) value += (digit - '0') * (unit /= 10);
    return value;
  }
};

}  // namespace mndiag
