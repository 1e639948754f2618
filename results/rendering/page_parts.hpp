// What the page's sections are, and are made of.
#pragma once

#include "results/rendering/markup.hpp"
#include "results/rendering/result_view.hpp"

namespace mndiag::rendering::page {

// A series that a baseline would judge, and what it is shown against.
struct Shown : baselines::Series {
  baselines::Distribution own;
  const baselines::KnownGood* known = nullptr;  // The baseline's.

  [[nodiscard]] double reference() const { return (known != nullptr ? known->distribution : own).p50; }
  [[nodiscard]] double slowest() const { return quantity.is_time() ? own.max : own.min; }
};
std::vector<Shown> shown_series(const ResultView& view);

// Each is empty if there is nothing to show.
Markup heat_maps(const ResultView& view, const std::vector<Shown>& all);
Markup distributions(const ResultView& view, const std::vector<Shown>& all);
Markup size_curves(const ResultView& view, const std::vector<Shown>& all);
Markup timeline(const ResultView& view);
Markup fabric_drawing(const Report& report);

// Empty without content.
Markup section(std::string_view title, const Markup& content);
Markup note(const Markup& text);
Markup tooltip(const std::string& text);
Markup figure(const std::string& title, const std::string& subtitle, const Markup& picture);
// The first few items in the open, and the others folded away.
Markup first_few(const std::vector<Markup>& items, std::size_t few, std::string_view tag,
                 std::string_view style = "");
std::string_view status_class(std::optional<Status> status);

Markup svg(double width, double height, std::string_view description, const Markup& content);
Markup line(std::string_view style, double x1, double y1, double x2, double y2);
Markup box(std::string_view style, double x, double y, double width, double height,
           const Markup& content = {});
Markup dot(std::string_view style, double x, double y, double radius, const std::string& tip);
// `anchor` is start, middle or end. A long text loses its middle.
Markup label(double x, double y, std::string_view anchor, const std::string& text, bool bad = false);

// From 0 to at least `most`, in round steps.
std::vector<double> ticks_up_to(double most);

}  // namespace mndiag::rendering::page
