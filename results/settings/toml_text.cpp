#include "results/settings/toml_text.hpp"

#include <algorithm>

#include "results/model/regex.hpp"
#include "results/model/text.hpp"

namespace mndiag {
namespace {

// The parser takes a level of its stack for each part of a dotted key, and limits only other nesting.
void require_short_keys(std::string_view text) {
  constexpr int most_parts = 32;
  static const RE2 long_key(
      fmt::format(R"(((?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){{{}}}))", most_parts),
      RE2::Latin1);
  re2::StringPiece key;
  if (!RE2::PartialMatch(for_re2(text), long_key, &key)) return;
  const auto line = static_cast<toml::source_index>(
      1 + std::count(text.begin(), text.begin() + (key.data() - text.data()), '\n'));
  throw SettingMistake({{line, 1}}, fmt::format("a dotted key is past the limit of {} parts", most_parts));
}

}  // namespace

toml::table parse_toml(std::string_view text) try {
  require_short_keys(text);
  return toml::parse(text);
} catch (const toml::parse_error& error) {
  throw SettingMistake(error.source(), printable(error.description()));
}

}  // namespace mndiag
