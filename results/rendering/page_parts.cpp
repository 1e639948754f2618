#include "results/rendering/page_parts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace mndiag::rendering::page {

std::vector<Shown> shown_series(const ResultView& view) {
  const baselines::Profile* profile =
      view.baseline ? &view.baseline->nearest_profile(baselines::job_size_of(view.report)) : nullptr;
  std::vector<Shown> all;
  for (auto& series : baselines::series_of(view.report)) {
    if (!series.quantity.is_judged()) continue;
    const baselines::Distribution own = series.distribution();
    const baselines::KnownGood* known = profile == nullptr ? nullptr : profile->find(series.quantity);
    all.push_back({std::move(series), own, known});
  }
  return all;
}

Markup section(std::string_view title, const Markup& content) {
  return content.empty() ? content : block("section", {}, block("h2", {}, title) + content);
}

Markup note(const Markup& text) { return block("p", {{"class", "note"}}, text); }

Markup tooltip(const std::string& text) { return element("title", {}, text); }

Markup figure(const std::string& title, const std::string& subtitle, const Markup& picture) {
  return block("figure", {}, element("figcaption", {}, title + element("small", {}, subtitle)) + picture);
}

Markup first_few(const std::vector<Markup>& items, std::size_t few, std::string_view tag,
                 std::string_view style) {
  Markup open;
  Markup folded;
  for (std::size_t i = 0; i < items.size(); ++i) (i < few ? open : folded) += items[i];
  if (open.empty()) return open;
  Markup all = block(tag, {{"class", style}}, open);
  if (folded.empty()) return all;
  return all + block("details", {},
                     element("summary", {}, fmt::format("{} more", items.size() - few)) +
                         block(tag, {{"class", style}}, folded));
}

std::string_view status_class(std::optional<Status> status) { return status ? name_of(*status) : "none"; }

Markup svg(double width, double height, std::string_view description, const Markup& content) {
  return block("svg",
               {{"viewBox", fmt::format("0 0 {:.0f} {:.0f}", width, height)},
                {"role", "img"},
                {"aria-label", description}},
               content);
}

Markup line(std::string_view style, double x1, double y1, double x2, double y2) {
  return element("line", {{"class", style}, {"x1", x1}, {"y1", y1}, {"x2", x2}, {"y2", y2}});
}

Markup box(std::string_view style, double x, double y, double width, double height, const Markup& content) {
  return element("rect", {{"class", style}, {"x", x}, {"y", y}, {"width", width}, {"height", height}},
                 content);
}

Markup dot(std::string_view style, double x, double y, double radius, const std::string& tip) {
  return element("circle", {{"class", style}, {"cx", x}, {"cy", y}, {"r", radius}}, tooltip(tip));
}

Markup label(double x, double y, std::string_view anchor, const std::string& text, bool bad) {
  constexpr std::size_t longest = 16;
  const bool cut = text.size() > longest;
  return element("text", {{"class", bad ? "bad" : ""}, {"x", x}, {"y", y}, {"text-anchor", anchor}},
                 cut ? text.substr(0, 9) + "…" + text.substr(text.size() - 5) + tooltip(text) : Markup(text));
}

std::vector<double> ticks_up_to(double most) {
  most = most > 0 ? std::clamp(most, 1e-12, 1e18) : 1;
  const double power = std::pow(10, std::floor(std::log10(most / 5)));
  double step = power;
  for (const double factor : {2, 5, 10}) {
    if (most / step > 5) step = factor * power;
  }
  std::vector<double> ticks{0};
  while (ticks.back() < most) ticks.push_back(step * static_cast<double>(ticks.size()));
  return ticks;
}

}  // namespace mndiag::rendering::page
