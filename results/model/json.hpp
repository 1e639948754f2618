// JSON for every type that describes itself (fields.hpp). A missing member keeps its default and an unknown
// one is ignored, so adding a member keeps stored files readable.
#pragma once

#include <nlohmann/json.hpp>

#include <functional>
#include <iosfwd>
#include <stdexcept>
#include <string>
#include <variant>

#include "results/model/fields.hpp"
#include "results/model/name.hpp"

namespace mndiag {

// Objects keep the order of their members.
using Json = nlohmann::ordered_json;

class MalformedData : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws MalformedData, also for nesting that is deep enough to be an attack on the stack.
Json parse_json(std::string_view text);
// The same for a document that would not fit in memory as one Json. The elements of its member `list` go to
// `take` one by one, and leave that list empty.
Json parse_json(std::istream& text, const std::string& list, const std::function<void(const Json&)>& take);

// One member of such a document, which is read no further. Null if it is not there.
Json parse_json_member(std::istream& text, const std::string& name);

// Bytes that are not UTF-8 are replaced. A negative indent gives one line.
std::string json_text(const Json& json, int indent = -1);

template <class T>
concept Described = requires {
  T::field_names;
};

template <class T>
Json to_json_value(const T& value);
template <class T>
void read_json_value(const Json& json, T& value);

namespace detail {

template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance<Template<Arguments...>, Template> = true;

template <Described T>
const std::vector<std::string>& field_names_of() {
  static const std::vector<std::string> names = [] {
    const auto views = split_names(T::field_names);
    return std::vector<std::string>(views.begin(), views.end());
  }();
  return names;
}

template <class... Alternatives>
void read_tagged(const Json& json, std::variant<Alternatives...>& value) {
  const auto& tag = json.at("type").get_ref<const std::string&>();
  const bool known =
      ((tag == Alternatives::tag && (read_json_value(json, value.template emplace<Alternatives>()), true)) ||
       ...);
  if (!known) throw MalformedData("unknown type \"" + tag.substr(0, 40) + "\"");
}

}  // namespace detail

template <class T>
Json to_json_value(const T& value) {
  if constexpr (Described<T>) {
    Json object = Json::object();
    // An ordered object that grows copies its members, with all that is in them.
    object.get_ref<Json::object_t&>().reserve(detail::field_names_of<T>().size() + 1);
    if constexpr (requires { T::tag; }) object["type"] = T::tag;
    auto name = detail::field_names_of<T>().begin();
    std::apply([&](const auto&... field) { ((object[*name++] = to_json_value(field)), ...); },
               value.fields());
    return object;
  } else if constexpr (NamedEnum<T>) {
    return name_of(value);
  } else if constexpr (std::is_same_v<T, Name>) {
    return value.text();
  } else if constexpr (detail::is_instance<T, std::variant>) {
    return std::visit([](const auto& alternative) { return to_json_value(alternative); }, value);
  } else if constexpr (detail::is_instance<T, std::optional>) {
    return value ? to_json_value(*value) : Json();
  } else if constexpr (detail::is_instance<T, std::vector>) {
    Json array = Json::array();
    for (const auto& element : value) array.push_back(to_json_value(element));
    return array;
  } else {
    return value;
  }
}

template <class T>
void read_json_value(const Json& json, T& value) {
  if constexpr (Described<T>) {
    if (!json.is_object()) throw MalformedData("an object was expected");
    auto name = detail::field_names_of<T>().begin();
    [[maybe_unused]] const auto read_field = [&](auto& field) {
      if (const auto found = json.find(*name++); found != json.end()) read_json_value(*found, field);
    };
    std::apply([&](auto&... field) { (read_field(field), ...); }, value.fields());
  } else if constexpr (NamedEnum<T>) {
    const auto known = named<T>(json.get_ref<const std::string&>());
    if (!known) throw MalformedData("unknown value " + json_text(json).substr(0, 40));
    value = *known;
  } else if constexpr (std::is_same_v<T, Name>) {
    value = json.get_ref<const std::string&>();
  } else if constexpr (detail::is_instance<T, std::variant>) {
    detail::read_tagged(json, value);
  } else if constexpr (detail::is_instance<T, std::optional>) {
    value.reset();
    if (!json.is_null()) read_json_value(json, value.emplace());
  } else if constexpr (detail::is_instance<T, std::vector>) {
    if (!json.is_array()) throw MalformedData("an array was expected");
    value.clear();
    for (const auto& element : json) read_json_value(element, value.emplace_back());
  } else {
    json.get_to(value);
  }
}

// One line, without its end.
template <class T>
std::string encode(const T& value) {
  return json_text(to_json_value(value));
}

// Throws MalformedData.
template <class T>
T decode(std::string_view text) {
  try {
    T value{};
    read_json_value(parse_json(text), value);
    return value;
  } catch (const Json::exception& error) {
    throw MalformedData(error.what());
  }
}

}  // namespace mndiag
