#include "results/rendering/markup.hpp"

#include <fmt/format.h>

#include <cmath>

#include "results/model/text.hpp"

namespace mndiag::rendering {

Markup::Markup(std::string_view text) {
  const std::string safe = printable(text);
  for (std::string_view rest = safe; !rest.empty(); rest.remove_prefix(1)) {
    if (rest.starts_with("\xef\xbf\xbe") || rest.starts_with("\xef\xbf\xbf")) {  // XML forbids these two.
      text_ += "\xef\xbf\xbd";
      rest.remove_prefix(2);
      continue;
    }
    switch (rest.front()) {
      case '<': text_ += "&lt;"; break;
      case '>': text_ += "&gt;"; break;
      case '&': text_ += "&amp;"; break;
      case '"': text_ += "&quot;"; break;
      case '\'': text_ += "&#39;"; break;
      default: text_ += rest.front();
    }
  }
}

Markup::Attribute::Attribute(const char* key, std::string_view text)
    : written(fmt::format(" {}=\"{}\"", key, Markup(text).text())) {}

Markup::Attribute::Attribute(const char* key, double number)
    : written(fmt::format(" {}=\"{}\"", key, std::isfinite(number) ? std::round(number * 10) / 10 : 0)) {}

Markup Markup::verbatim(std::string_view markup) {
  Markup result;
  result.text_ = markup;
  return result;
}

Markup& Markup::operator+=(const Markup& more) {
  text_ += more.text_;
  return *this;
}

Markup element(std::string_view name, Markup::Attributes attributes, const Markup& content) {
  std::string written;
  for (const auto& attribute : attributes) written += attribute.written;
  return Markup::verbatim(fmt::format("<{0}{1}>{2}</{0}>", name, written, content.text()));
}

Markup block(std::string_view name, Markup::Attributes attributes, const Markup& content) {
  return element(name, attributes, content) + Markup::verbatim("\n");
}

}  // namespace mndiag::rendering
