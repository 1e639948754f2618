// How the model's types describe themselves, so that json.hpp can encode them and other code need not see
// JSON.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

// Lists the members of a struct that are stored and sent, under their own names.
#define MNDIAG_FIELDS(...)                                      \
  static constexpr std::string_view field_names = #__VA_ARGS__; \
  auto fields() { return std::tie(__VA_ARGS__); }               \
  auto fields() const { return std::tie(__VA_ARGS__); }

// The same for an alternative of a variant, which is told from the others by its tag.
#define MNDIAG_MESSAGE(name, ...)                \
  static constexpr std::string_view tag = #name; \
  MNDIAG_FIELDS(__VA_ARGS__)

// Declares an enum whose values are stored and shown under their own names.
#define MNDIAG_ENUM(Type, ...)     \
  enum class Type { __VA_ARGS__ }; \
  constexpr std::string_view value_names(Type) { return #__VA_ARGS__; }

// The same, for one whose names are written with `separator` in place of each underscore.
#define MNDIAG_SPELLED_ENUM(Type, separator, ...) \
  MNDIAG_ENUM(Type, __VA_ARGS__)                  \
  constexpr char name_separator(Type) { return separator; }

namespace mndiag {

// "a, b" gives {"a", "b"}.
std::vector<std::string_view> split_names(std::string_view names);

template <class Enum>
concept NamedEnum = requires(Enum value) {
  value_names(value);
};

template <NamedEnum Enum>
std::string as_spelled(std::string_view name) {
  std::string text(name.substr(0, name.size() - (name.ends_with('_') ? 1 : 0)));  // As after a keyword.
  if constexpr (requires { name_separator(Enum{}); }) {
    for (char& c : text) c = c == '_' ? name_separator(Enum{}) : c;
  }
  return text;
}

template <NamedEnum Enum>
const std::vector<std::string_view>& names_of() {
  static const auto texts = [] {
    std::vector<std::string> spelled;
    for (const auto name : split_names(value_names(Enum{}))) spelled.push_back(as_spelled<Enum>(name));
    return spelled;
  }();
  static const std::vector<std::string_view> names(texts.begin(), texts.end());
  return names;
}

template <NamedEnum Enum>
std::string_view name_of(Enum value) {
  return names_of<Enum>().at(static_cast<std::size_t>(value));
}

// An underscore may stand for the separator.
template <NamedEnum Enum>
std::optional<Enum> named(std::string_view written) {
  const std::string name = as_spelled<Enum>(written);
  const auto& names = names_of<Enum>();
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

// For std::visit.
template <class... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <class... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

}  // namespace mndiag
