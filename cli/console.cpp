#include "cli/console.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "orchestrator/system/subprocess.hpp"
#include "results/rendering/document.hpp"

namespace mndiag::cli {
namespace {

bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(descriptor, text.data(), text.size());
    if (count < 0 && errno != EINTR && errno != EAGAIN) return false;
    pollfd writable{descriptor, POLLOUT, 0};
    if (count < 0) poll(&writable, 1, -1);
    text.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  return true;
}

}  // namespace

rendering::Style style_of(int descriptor) {
  rendering::Style style;
  winsize size{};
  if (isatty(descriptor) == 0) return style;
  style.colour = os::environment_variable("NO_COLOR").empty() && os::environment_variable("TERM") != "dumb";
  if (ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    style.width = std::clamp<std::size_t>(size.ws_col, 40, 120);
  return style;
}

rendering::Style Console::style() { return style_of(STDOUT_FILENO); }

void Console::print(std::string_view text) {
  if (write_failed_ || write_all(STDOUT_FILENO, text)) return;
  write_failed_ = true;
  print_error(fmt::format("mndiag: the result could not be written: {}\n", std::strerror(errno)));
}

void Console::print_document(const Json& document) { print(rendering::document_text(document)); }

void Console::print_error(std::string_view text) { write_all(STDERR_FILENO, text); }

void Console::print_table(const std::function<std::string(const rendering::Style&)>& table,
                          const std::optional<Failure>& failure, bool has_verdict) {
  if (failure && !has_verdict) return print_error(table(style_of(STDERR_FILENO)));
  print(table(style()));
  if (failure && isatty(STDOUT_FILENO) == 0)
    print_error(rendering::paragraph("mndiag: ", failure->message, style_of(STDERR_FILENO)));
}

}  // namespace mndiag::cli
