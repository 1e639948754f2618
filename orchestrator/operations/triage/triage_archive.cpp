#include "orchestrator/operations/triage/triage_archive.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "orchestrator/system/machine.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "results/storage/files.hpp"
#include "results/triage/triage_views.hpp"

namespace mndiag::triage {
namespace {

[[noreturn]] void throw_no_archive(const std::filesystem::path& file, std::string_view cause) {
  throw CannotProceed(Stage::rendering,
                      fmt::format("cannot write the archive {}: {}", quote(file.string()), cause),
                      "Name a file that can be written with --archive, or another --state-dir.");
}

// A tar.gz file in memory, with everything under one folder.
class TarWriter {
 public:
  explicit TarWriter(std::string folder) : folder_(std::move(folder)) {
    const auto append = [](archive*, void* bytes, const void* data, std::size_t size) {
      static_cast<std::string*>(bytes)->append(static_cast<const char*>(data), size);
      return static_cast<la_ssize_t>(size);
    };
    check(archive_write_set_format_pax_restricted(archive_.get()));
    check(archive_write_add_filter_gzip(archive_.get()));
    check(archive_write_set_bytes_in_last_block(archive_.get(), 1));
    check(archive_write_open(archive_.get(), &bytes_, nullptr, append, nullptr));
  }

  void add(const std::string& name, std::string_view text) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), (folder_ + "/" + name).c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644U);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(text.size()));
    archive_entry_set_mtime(entry.get(), std::time(nullptr), 0);
    check(archive_write_header(archive_.get(), entry.get()));
    check(archive_write_data(archive_.get(), text.data(), text.size()));
  }

  const std::string& finish() {
    check(archive_write_close(archive_.get()));
    return bytes_;
  }

 private:
  void check(la_ssize_t result) const {
    if (result >= 0 || result == ARCHIVE_WARN) return;
    const char* cause = archive_error_string(archive_.get());
    throw std::runtime_error(cause != nullptr ? cause : "libarchive failed");
  }

  std::string folder_;
  std::string bytes_;
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_write_new(), archive_write_free};
};

std::string safe_file_name(std::string_view name) {
  std::string safe(name.substr(0, 100));
  std::ranges::replace_if(
      safe, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  return safe;
}

void add_run_files(const std::filesystem::path& run, TarWriter& tar) {
  std::error_code gone;
  for (const auto& file : std::filesystem::recursive_directory_iterator(run, gone)) {
    if (file.is_regular_file(gone))
      tar.add("runs" / file.path().lexically_relative(run.parent_path()),
              os::read_small_file(file.path()) + "\n");
  }
}

}  // namespace

TriageArchive::TriageArchive(std::filesystem::path file, std::string id)
    : file_(std::move(file)), id_(std::move(id)) {
  std::error_code error;
  if (exists(file_, error) && !is_regular_file(file_, error))
    throw_no_archive(file_, "it is not a plain file");
  create_directories(file_.parent_path(), error);
  if (error) throw_no_archive(file_, error.message());
  if (access(file_.parent_path().c_str(), W_OK | X_OK) != 0) throw_no_archive(file_, std::strerror(errno));
}

std::string TriageArchive::add_file(const std::string& folder, std::string_view name, std::string text) {
  return files_
      .emplace_back(fmt::format("{}/{:04}-{}", folder, files_.size() + 1, safe_file_name(name)),
                    std::move(text))
      .first;
}

void TriageArchive::add_command(const std::string& time, const std::string& host, const std::string& command,
                                const std::string& result) {
  commands_ += fmt::format("# {}\n{}\n\n", printable(fmt::format("{} on {}: {}", time, host, result)),
                           printable(command));
}

void TriageArchive::write(const TriageResult& result, HostSpan hosts) {
  try {
    TarWriter tar("triage-" + id_);
    tar.add("summary.txt", handover_text(result));
    const Json document = triage_document(result);
    tar.add("triage.json", rendering::document_text(document));
    Json signature = rendering::document_header("triage");
    for (const char* member : {"hosts", "environment", "differences", "baseline", "changes"})
      signature[member] = document.at(member);
    tar.add("signature.json", rendering::document_text(signature));
    std::string topology;
    for (const auto& host : hosts) {
      if (!host.unexamined.empty()) continue;
      topology += topology_text(host);
      Json readings = rendering::document_header("triage");
      readings["host"] = to_json_value(host);
      tar.add("hosts/" + safe_file_name(host.name) + ".json", rendering::document_text(readings));
    }
    tar.add("topology.txt", topology);
    tar.add("commands.txt", commands_);
    for (const auto& [name, text] : files_) tar.add(name, text);
    for (const auto& run : runs_) add_run_files(run, tar);
    storage::write_atomically(file_, tar.finish());
  } catch (const std::system_error& error) {
    throw_no_archive(file_, error.code().message());
  } catch (const std::runtime_error& error) {
    throw_no_archive(file_, error.what());
  }
}

}  // namespace mndiag::triage
