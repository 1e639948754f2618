#include "orchestrator/operations/triage/saved_output.hpp"

#include <archive.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <memory>

#include "orchestrator/system/signals.hpp"
#include "results/logs/line_prefix.hpp"
#include "results/model/decoding.hpp"
#include "results/model/failure.hpp"
#include "results/model/text.hpp"

namespace mndiag::triage {
namespace {

// Without colours, and in ASCII.
std::string plain_lines(std::string text) {
  strip_escapes(text, 0, text.size());
  std::ranges::replace(text, '\xa0', ' ');  // A no-break space, in any encoding.
  std::erase_if(text, [](char byte) { return byte == 0 || static_cast<unsigned char>(byte) >= 0x7f; });
  return text;
}

}  // namespace

std::vector<std::string> files_named(const std::vector<std::string>& paths) {
  constexpr std::size_t most_files = 16'384;
  std::vector<std::string> files;
  for (const auto& path : paths) {
    std::error_code error;
    const auto before = std::ssize(files);
    if (!std::filesystem::is_directory(path, error)) files.push_back(path);
    for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
      if (entry.is_regular_file(error)) files.push_back(entry.path());
    }
    if (std::ssize(files) == before)
      throw_usage(fmt::format("the folder {} has no file that can be read", quote(path)));
    if (files.size() > most_files)
      throw_usage(fmt::format("{} is past the limit of {} files", quote(path), most_files));
    std::sort(files.begin() + before, files.end());
  }
  return files;
}

void read_saved_output(const std::string& path, std::string_view what,
                       const std::function<void(std::string_view)>& take) {
  constexpr std::size_t block_bytes = std::size_t{1} << 20U;
  constexpr std::size_t most_bytes = std::size_t{1} << 30U;
  const auto refuse = [&](std::string_view cause) {
    throw_usage(fmt::format("cannot read the {} {}: {}", what, quote(path), printable(cause)),
                "Check the path and the file.");
  };
  const auto refuse_if_over = [&](std::uintmax_t size) {
    if (size > most_bytes) refuse("it is larger than the limit of 1 GiB; its start is enough");
  };
  std::error_code no_plain_file;
  if (const auto size = std::filesystem::file_size(path, no_plain_file); !no_plain_file) refuse_if_over(size);

  const std::unique_ptr<archive, int (*)(archive*)> file(archive_read_new(), archive_read_free);
  const auto check = [&](la_ssize_t result) {
    if (result >= 0 || result == ARCHIVE_WARN) return result;
    const int error = archive_errno(file.get());
    refuse(error > 0 && error != EILSEQ ? std::strerror(error) : "its compressed data is damaged");
    return result;
  };
  for (const auto support :
       {archive_read_support_filter_gzip, archive_read_support_filter_xz, archive_read_support_filter_zstd,
        archive_read_support_format_raw, archive_read_support_format_empty})
    support(file.get());
  if (path.empty()) refuse(std::strerror(ENOENT));  // libarchive would read standard input.
  check(archive_read_open_filename(file.get(), path.c_str(), block_bytes));
  archive_entry* entry = nullptr;
  if (check(archive_read_next_header(file.get(), &entry)) == ARCHIVE_EOF) return;

  std::string block(block_bytes, '\0');
  std::string text;
  std::size_t total = 0;
  const NextBlock next = decoded([&] {
    if (os::interruption() != 0) throw CannotProceed(interruption_by(os::interruption()));
    const la_ssize_t count = check(archive_read_data(file.get(), block.data(), block.size()));
    refuse_if_over(total += count);
    return std::string_view(block).substr(0, count);
  });
  for (std::string_view bytes = next(); !bytes.empty(); bytes = next()) {
    text += bytes;
    const std::size_t line_end = text.find_last_of("\r\n");
    const std::size_t whole = line_end != std::string::npos ? line_end + 1
                              : text.size() > block_bytes   ? text.size()
                                                            : 0;
    take(plain_lines(text.substr(0, whole)));
    text.erase(0, whole);
  }
  take(plain_lines(text));
}

}  // namespace mndiag::triage
