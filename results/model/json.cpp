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

// Builds a document, and asks `keep` about each whole value at `level` below the top. The library's parser
// with a callback could do that too, but takes time with the square of an array's length.
class Sifter final : public nlohmann::json_sax<Json> {
 public:
  // `member` is that of the top which the value is, or is in.
  using Keep = std::function<bool(const std::string& member, Json& value)>;

  static Json parse(std::istream& text, std::size_t level, Keep keep) {
    Sifter sifter(level, std::move(keep));
    Json::sax_parse(text, &sifter);
    return std::move(sifter.open_.front().value.at(0));
  }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(value); }
  bool binary(binary_t& value) override { return add(value); }
  bool start_object(std::size_t /*size*/) override { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(string_t& name) override {
    open_.back().key = name;
    return true;
  }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    throw MalformedData(std::string(error.what()).substr(0, 200));
  }

 private:
  struct Open {
    Json value;
    std::string key;
  };

  Sifter(std::size_t level, Keep keep) : level_(level), keep_(std::move(keep)) {}

  bool open(Json empty) {
    if (std::ssize(open_) > deepest_nesting) throw MalformedData("JSON is nested too deeply");
    open_.push_back({std::move(empty)});
    return true;
  }

  bool close() {
    Json whole = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(whole));
  }

  bool add(Json value) {
    if (open_.size() == level_ + 1 && !keep_(open_[1].key, value)) return true;
    auto& [parent, key] = open_.back();
    (parent.is_array() ? parent.emplace_back() : parent[key]) = std::move(value);
    return true;
  }

  std::size_t level_;
  Keep keep_;
  std::vector<Open> open_{Open{Json::array()}};  // The first is to hold the document.
};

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
  return Sifter::parse(text, 2, [&](const std::string& member, const Json& element) {
    const bool is_taken = !list.empty() && member == list;
    if (is_taken) take(element);
    return !is_taken;
  });
}

Json parse_json_member(std::istream& text, const std::string& name) {
  struct Found : std::exception {};
  Json found;
  try {
    Sifter::parse(text, 1, [&](const std::string& member, Json& value) {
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
