#include "cli/progress_display.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cmath>

#include "cli/console.hpp"
#include "results/model/text.hpp"

namespace mndiag::cli {
namespace {

std::string time_left(double seconds_left) {
  const auto seconds = static_cast<long>(std::ceil(seconds_left));
  if (seconds < 3600) return fmt::format("{}:{:02} left", seconds / 60, seconds % 60);
  return fmt::format("{}:{:02}:{:02} left", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

std::string bar_text(const run::Progress& progress) {
  constexpr int width = 30;
  std::string text = printable(progress.step);
  if (!progress.fraction) return text + "...";
  const int filled = std::clamp(static_cast<int>(*progress.fraction * width), 0, width);
  text += fmt::format(" [{:#<{}}{:.<{}}] {:3.0f}%", "", filled, "", width - filled, 100 * *progress.fraction);
  return progress.seconds_left ? text + "  " + time_left(*progress.seconds_left) : text;
}

}  // namespace

ProgressDisplay::ProgressDisplay(bool verbose, bool quiet)
    : bar_(!quiet && isatty(STDERR_FILENO) != 0), lines_(verbose && !bar_) {}

ProgressDisplay::~ProgressDisplay() {
  if (bar_ && !shown_.empty())
    Console::print_error(fmt::format("\r{:{}}\r", "", shown_.size() + 2));  // And any ^C.
}

void ProgressDisplay::show(const run::Progress& progress) {
  if (bar_) {
    const std::string text = bar_text(progress).substr(0, style_of(STDERR_FILENO).width - 3);
    if (text != shown_)
      Console::print_error(fmt::format("\r{:{}}", text, std::max<std::size_t>(shown_.size(), 1)));
    shown_ = text;
  } else if (lines_) {
    const std::string step = printable(progress.step.substr(0, progress.step.find(" (")));
    const std::string text = progress.fraction
                                 ? fmt::format("{} {}%", step, static_cast<int>(*progress.fraction * 10) * 10)
                                 : step;
    if (text != shown_)
      Console::print_error(fmt::format(
          "mndiag: {}{}\n", text, progress.seconds_left ? ", " + time_left(*progress.seconds_left) : ""));
    shown_ = text;
  }
}

}  // namespace mndiag::cli
