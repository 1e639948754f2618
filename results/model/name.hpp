#pragma once

#include <fmt/format.h>

#include <concepts>
#include <string>
#include <string_view>

namespace mndiag {

// A text that recurs often, in the space of a pointer. Equal names share one copy, which lasts as long as the
// process.
class Name {
 public:
  // NOLINTBEGIN(google-explicit-constructor): it stands wherever a text does.
  Name() : Name(std::string_view()) {}
  Name(std::string_view text);
  Name(const std::string& text) : Name(std::string_view(text)) {}
  Name(const char* text) : Name(std::string_view(text)) {}
  operator const std::string&() const { return *text_; }
  operator std::string_view() const { return *text_; }
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] const std::string& text() const { return *text_; }
  [[nodiscard]] bool empty() const { return text_->empty(); }

  template <std::convertible_to<std::string_view> Text>
  bool operator==(const Text& other) const {
    return std::string_view(*text_) == std::string_view(other);
  }
  bool operator==(const Name& other) const { return text_ == other.text_; }

 private:
  const std::string* text_;
};

}  // namespace mndiag

template <>
struct fmt::formatter<mndiag::Name> : fmt::formatter<fmt::string_view> {
  auto format(const mndiag::Name& name, format_context& context) const {
    return formatter<fmt::string_view>::format(name.text(), context);
  }
};
