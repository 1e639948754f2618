#include "cli/outputs.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "orchestrator/system/machine.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "results/storage/files.hpp"
#include "results/storage/stored_views.hpp"

namespace mndiag::cli {
namespace {

// A device, a pipe, or whatever /dev/stdout leads to: it is written to, and never replaced.
bool is_stream(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_other(path, ignored) || path == "/dev/stdout" || path == "/dev/stderr" ||
         path.parent_path() == "/dev/fd";
}

Problem unwritable_output(const std::string& message) {
  return {Stage::rendering, "", printable(message),
          "Give --output a file in a folder that you can write to."};
}

void require_writable(const std::filesystem::path& path) {
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(path, ignored) || !path.has_filename();
  if (!is_folder &&
      (is_stream(path) ? access(path.c_str(), W_OK) : access((path.parent_path() / ".").c_str(), W_OK)) == 0)
    return;
  throw CannotProceed({unwritable_output(
      fmt::format("cannot write {}: {}", path.string(), std::strerror(is_folder ? EISDIR : errno)))});
}

std::string verdict_kept(std::optional<Status> status, const RunInfo& run) {
  return fmt::format("The verdict was {}. 'mndiag show {}' has it, and can write the reports again.",
                     name_of(status.value_or(Status::Skip)), run.id);
}

}  // namespace

void Outputs::declare(Options& options) {
  options.repeatable("--output", "FORMAT=FILE", texts_,
                     "Also write table, json, junit, prometheus, csv or html");
}

Outputs::File Outputs::parse(const std::string& text) {
  const std::size_t equals = text.find('=');
  const std::string name = equals == std::string::npos ? "" : text.substr(equals + 1);
  if (name.empty() || name == "-") {
    throw_usage(fmt::format("--output needs FORMAT=FILE, such as html=report.html, not {}", quote(text)),
                "For standard output, use 'mndiag show last --format FORMAT'.");
  }
  const rendering::Format format = rendering::parse_format(text.substr(0, equals));
  const auto path =
      name.starts_with("~/") ? os::home_directory() / name.substr(2) : std::filesystem::absolute(name);
  if (is_stream(path)) return {format, path};
  std::error_code error;
  const auto target = std::filesystem::weakly_canonical(path, error);  // A link stays a link.
  return {format, error ? path : target};
}

void Outputs::check() {
  for (const auto& text : texts_) {
    const File file = parse(text);
    if (!is_stream(file.path) && std::ranges::count(files_, file.path, &File::path) > 0)
      throw_usage(fmt::format("--output names {} twice", quote(file.path.string())));
    require_writable(file.path);
    files_.push_back(file);
  }
}

std::optional<Failure> Outputs::write_files(const Render& render) const {
  std::vector<Problem> problems;
  for (const File& file : files_) {
    const storage::Writer write = [&](const TextSink& sink) { render(file.format, sink); };
    try {
      is_stream(file.path) ? storage::append_to_file(file.path, write)
                           : storage::write_atomically(file.path, write);
    } catch (const std::system_error& error) {
      problems.push_back(unwritable_output(error.what()));
    }
  }
  return problems.empty() ? std::nullopt : std::optional(failure_from(problems));
}

std::optional<Failure> Outputs::write(const rendering::ResultView& view) const {
  return write_files(
      [&](rendering::Format format, const TextSink& sink) { rendering::render(view, format, {}, sink); });
}

std::optional<Failure> Outputs::write(const rendering::ResultView& view, const std::string& table,
                                      const Json& document) const {
  return write_files([&](rendering::Format format, const TextSink& sink) {
    if (format == rendering::Format::table) return sink(table);
    format == rendering::Format::json ? sink(rendering::document_text(document))
                                      : rendering::render(view, format, {}, sink);
  });
}

void Outputs::write(Report& report) const {
  if (files_.empty()) return;
  const std::filesystem::path folder = report.run.dir;
  rendering::ResultView view = storage::stored_view(std::move(report), folder);
  const auto failure = write(view);
  report = std::move(view.report);
  if (failure && !report.failure) report.notices.push_back(verdict_kept(report.status, report.run));
  if (failure) report.set_unsaved(*failure);
}

void Outputs::write(rendering::SweepReport& sweep) const {
  const auto failure = files_.empty() ? std::nullopt : write(storage::stored_view(sweep, sweep.run.dir));
  if (failure && !sweep.failure) sweep.notices.push_back(verdict_kept(sweep.status, sweep.run));
  if (failure) sweep.set_unsaved(*failure);
}

}  // namespace mndiag::cli
