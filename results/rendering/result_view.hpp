// A run or a sweep, in the one shape that every format renders.
#pragma once

#include "results/baselines/baseline.hpp"
#include "results/model/text.hpp"
#include "results/rendering/sweep_report.hpp"
#include "results/rendering/timeline.hpp"

namespace mndiag::rendering {

struct ResultView {
  // For a sweep, each host has the devices and figures of the run that gave its verdict, if one did.
  Report report;
  std::optional<SweepReport> sweep;  // Its hosts are in the report's order.
  std::optional<baselines::Baseline> baseline;
  Timeline timeline;
  std::string_view kind = "run";  // Or the command, such as doctor, whose result the report stands for.

  [[nodiscard]] std::string_view command() const { return sweep ? sweep->command() : kind; }

  // Null unless it is one.
  [[nodiscard]] const Qualification* qualification() const {
    return sweep && sweep->qualification ? &*sweep->qualification : nullptr;
  }
  // Why the report's host of that number did not pass.
  [[nodiscard]] std::string reason(std::size_t host) const;
  // Each once.
  [[nodiscard]] std::vector<std::string> next_steps() const;
};

// `runs` are those of the sweep's that are still to be had.
ResultView view_of(const SweepReport& sweep, const std::vector<Report>& runs);

MNDIAG_ENUM(Format, table, json, junit, prometheus, csv, html)

// In any letter case. Throws a usage failure that lists the formats.
Format parse_format(std::string_view name);

void render(const ResultView& view, Format format, const Style& style, const TextSink& sink);
std::string render(const ResultView& view, Format format, const Style& style = {});

}  // namespace mndiag::rendering
