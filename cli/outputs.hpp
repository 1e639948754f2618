#pragma once

#include <filesystem>

#include "cli/options/options.hpp"
#include "results/rendering/result_view.hpp"

namespace mndiag::cli {

// The option --output FORMAT=FILE, of every command with a verdict.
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
  // These return what could not be written. In the first, `table` and `document` stand in for the view's own.
  [[nodiscard]] std::optional<Failure> write(const rendering::ResultView& view, const std::string& table,
                                             const Json& document) const;
  [[nodiscard]] std::optional<Failure> write(const rendering::ResultView& view) const;

 private:
  struct File {
    rendering::Format format;
    std::filesystem::path path;
  };
  using Render = std::function<void(rendering::Format, const TextSink&)>;

  static File parse(const std::string& text);
  [[nodiscard]] std::optional<Failure> write_files(const Render& render) const;

  std::vector<std::string> texts_;
  std::vector<File> files_;  // Those that check() has accepted.
};

}  // namespace mndiag::cli
