// Writing XML, HTML and SVG so that text cannot become markup.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace mndiag::rendering {

// Well-formed markup. Plain text turns into it only by being escaped.
class Markup {
 public:
  struct Attribute {
    Attribute(const char* key, std::string_view text);
    Attribute(const char* key, double number);
    std::string written;
  };
  using Attributes = std::initializer_list<Attribute>;

  Markup() = default;
  // NOLINTBEGIN(google-explicit-constructor): text is meant to convert.
  Markup(const std::string& text) : Markup(std::string_view(text)) {}
  Markup(const char* text) : Markup(std::string_view(text)) {}
  Markup(std::string_view text);
  // NOLINTEND(google-explicit-constructor)

  // For what the program itself holds, such as a style sheet.
  static Markup verbatim(std::string_view markup);

  Markup& operator+=(const Markup& more);
  friend Markup operator+(Markup first, const Markup& second) { return std::move(first += second); }

  [[nodiscard]] bool empty() const { return text_.empty(); }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

Markup element(std::string_view name, Markup::Attributes attributes, const Markup& content = {});
// With a line's end after it.
Markup block(std::string_view name, Markup::Attributes attributes, const Markup& content = {});

}  // namespace mndiag::rendering
