#pragma once

#include <filesystem>

#include "cli/options/options.hpp"
#include "results/rendering/result_view.hpp"

namespace mndiag::cli {

// The option --output FORMAT=FILE, of a run, a sweep and `show`.
class Outputs {
 public:
  void declare(Options& options);

  // Call it before any work. Throws a usage failure for a bad format, and a rendering failure for a place
  // that cannot be written.
  void check();

  // Each file is replaced atomically. Call these before showing the result, and also with a result that is
  // only a failure, so that no file goes on saying Pass. If a file cannot be written, the result gets a
  // rendering failure, unless it has another.
  void write(Report& report) const;
  void write(rendering::SweepReport& sweep) const;
  // Returns what could not be written.
  [[nodiscard]] std::optional<Failure> write(const rendering::ResultView& view) const;

 private:
  struct File {
    rendering::Format format;
    std::filesystem::path path;
  };
  static File parse(const std::string& text);

  std::vector<std::string> texts_;
  std::vector<File> files_;  // Those that check() has accepted.
};

}  // namespace mndiag::cli
