#include "results/model/json.hpp"

#include <istream>

namespace mndiag {
namespace {

constexpr int deepest_nesting = 64;

bool nested_too_deeply(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size() && depth <= deepest_nesting; ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      ++depth;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return depth > deepest_nesting;
}

// Calls `keep` with each whole value at `level` below the top, and the name of the top's member that it is
// in.
Json parse_sifted(std::istream& text, int level,
                  const std::function<bool(const std::string& member, Json& value)>& keep) try {
  using Event = Json::parse_event_t;
  std::string member;
  return Json::parse(text, [&](int depth, Event event, Json& value) {
    if (depth > deepest_nesting) throw MalformedData("JSON is nested too deeply");
    if (depth == 1 && event == Event::key) member = value.get<std::string>();
    const bool is_whole = event == Event::value || event == Event::object_end || event == Event::array_end;
    return depth != level || !is_whole || keep(member, value);
  });
} catch (const Json::exception& error) {
  throw MalformedData(std::string(error.what()).substr(0, 200));
}

}  // namespace

Json parse_json(std::string_view text) {
  if (nested_too_deeply(text)) throw MalformedData("JSON is nested too deeply");
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    throw MalformedData(std::string(error.what()).substr(0, 200));
  }
}

Json parse_json(std::istream& text, const std::string& list, const std::function<void(const Json&)>& take) {
  return parse_sifted(text, 2, [&](const std::string& member, const Json& element) {
    if (member == list) take(element);
    return member != list;
  });
}

Json parse_json_member(std::istream& text, const std::string& name) {
  struct Found : std::exception {};
  Json found;
  try {
    parse_sifted(text, 1, [&](const std::string& member, Json& value) {
      if (member != name) return false;
      found = std::move(value);
      throw Found();
    });
  } catch (const Found&) {
    return found;
  }
  return nullptr;
}

std::string json_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace mndiag
