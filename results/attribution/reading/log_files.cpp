#include "results/attribution/reading/log_files.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace mndiag::attribution {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t block_size = 128U << 10U;
constexpr std::size_t sniffed_bytes = 512;
constexpr int deepest_nesting = 4;

struct Visit : LogVisitor {
  // Logs seldom shrink to less than a thirtieth.
  static constexpr std::int64_t most_expansion = 100;
  static constexpr std::int64_t cost_of_a_member = 4096;

  std::int64_t may_unpack = std::int64_t{1} << 30U;  // Below zero once something has gone past it.
};

void visit_stream(const std::string& name, const NextBlock& source, int depth, Visit& visitor);

bool is_packed(std::string_view start) {
  const auto magics = {"\x1f\x8b\x08"sv,     "\xfd\x37zXZ"sv,      "\x28\xb5\x2f\xfd"sv,
                       "\x50\x2a\x4d\x18"sv, "\x04\x22\x4d\x18"sv, "PK\x03\x04"sv};
  const auto has_at = [&](std::size_t offset, std::string_view mark) {
    return start.size() > offset && start.substr(offset).starts_with(mark);
  };
  return std::ranges::any_of(magics, [&](auto magic) { return has_at(0, magic); }) ||
         (has_at(0, "BZh") && has_at(4, "1AY&SY")) || has_at(257, "ustar\0"sv) || has_at(257, "ustar  \0"sv);
}

class Unpacker {
 public:
  explicit Unpacker(const NextBlock& source) : source_(source) {
    for (const auto support :
         {archive_read_support_filter_gzip, archive_read_support_filter_xz, archive_read_support_filter_zstd,
          archive_read_support_filter_bzip2, archive_read_support_filter_lz4, archive_read_support_format_tar,
          archive_read_support_format_zip_streamable, archive_read_support_format_empty,
          archive_read_support_format_raw}) {
      support(archive_.get());
    }
    succeeded(archive_read_open(archive_.get(), this, nullptr, pull, nullptr));
  }

  struct Member {
    std::string name;  // Empty if the stream is only compressed.
    bool is_file = true;
  };

  std::optional<Member> next_member() {
    archive_entry* entry = nullptr;
    const int status = error_.empty() ? archive_read_next_header(archive_.get(), &entry) : ARCHIVE_EOF;
    if (!succeeded(status) || status == ARCHIVE_EOF) return std::nullopt;
    if (archive_format(archive_.get()) == ARCHIVE_FORMAT_RAW) return Member{};
    const char* path = archive_entry_pathname(entry);
    const std::string_view name = path != nullptr ? path : "unnamed";
    return Member{std::string(name.substr(name.starts_with("./") ? 2 : 0, 1024)),
                  archive_entry_filetype(entry) == AE_IFREG};
  }

  std::string_view next_block() {
    const auto size = error_.empty() ? archive_read_data(archive_.get(), block_.data(), block_.size()) : 0;
    return succeeded(size) && size > 0 ? std::string_view(block_.data(), size) : "";
  }

  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  // An exception must not pass through the library's C.
  static la_ssize_t pull(archive*, void* self, const void** data) {
    auto& unpacker = *static_cast<Unpacker*>(self);
    try {
      const std::string_view block = unpacker.source_();
      *data = block.data();
      return static_cast<la_ssize_t>(block.size());
    } catch (...) {
      unpacker.thrown_ = std::current_exception();
      return -1;
    }
  }

  bool succeeded(la_ssize_t status) {
    if (thrown_) std::rethrow_exception(thrown_);
    if (status >= 0 || status == ARCHIVE_WARN) return true;
    const char* text = archive_error_string(archive_.get());
    error_ = std::string("damaged or cut short: ") + (text != nullptr ? text : "it cannot be unpacked");
    return false;
  }

  const NextBlock& source_;
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(), archive_read_free};
  std::vector<char> block_ = std::vector<char>(block_size);
  std::string error_;
  std::exception_ptr thrown_;
};

void visit_packed(const std::string& name, const NextBlock& next, int depth, Visit& visitor) {
  if (depth == deepest_nesting) return visitor.unreadable(name, "archives are nested too deeply");
  Unpacker unpacker(next);
  bool is_too_much = false;
  const auto afford = [&](std::int64_t bytes) {
    is_too_much |= (visitor.may_unpack -= bytes) < 0;
    return !is_too_much;
  };
  const NextBlock next_block = [&] {
    visitor.check();
    const std::string_view block = is_too_much ? "" : unpacker.next_block();
    return afford(std::ssize(block)) ? block : "";
  };
  for (std::optional<Unpacker::Member> member;
       afford(Visit::cost_of_a_member) && (member = unpacker.next_member());) {
    if (member->is_file)
      visit_stream(member->name.empty() ? name : name + "/" + member->name, next_block, depth + 1, visitor);
    while (!next_block().empty()) continue;  // What is passed over has to be unpacked too, and so counts.
  }
  if (is_too_much)
    return visitor.unreadable(
        name, "it unpacks to more than the limit of 1 GiB and 100 times its size; unpack it first");
  if (!unpacker.error().empty()) visitor.unreadable(name, unpacker.error());
}

void visit_stream(const std::string& name, const NextBlock& source, int depth, Visit& visitor) {
  std::string start;
  bool ended = false;
  while (start.size() < sniffed_bytes && !ended) {
    const std::string_view block = source();
    start += block;
    ended = block.empty();
  }
  std::string_view unread = start;
  const NextBlock next = [&] { return !unread.empty() || ended ? std::exchange(unread, {}) : source(); };
  if (is_packed(start)) return visit_packed(name, next, depth, visitor);
  // A program holds the text of every error that it can print.
  if (start.starts_with("\177ELF")) return visitor.unreadable(name, "a program or a core dump, not a log");
  if (start.starts_with("LPKSHHRH"))
    return visitor.unreadable(name, "a binary journal; export it with journalctl --file");
  visitor.read(name, decoded(next));
}

void visit_descriptor(const std::string& name, int descriptor, Visit& visitor) {
  constexpr int wait_ms = 200;
  const auto block = std::make_unique_for_overwrite<char[]>(block_size);
  const NextBlock next = [&]() -> std::string_view {
    for (;;) {
      visitor.check();
      pollfd waiting{descriptor, POLLIN, 0};
      if (poll(&waiting, 1, wait_ms) <= 0) continue;
      const ssize_t size = read(descriptor, block.get(), block_size);
      visitor.may_unpack =
          std::max<std::int64_t>(visitor.may_unpack, 0) + Visit::most_expansion * std::max<ssize_t>(size, 0);
      if (size >= 0) return {block.get(), static_cast<std::size_t>(size)};
      if (errno == EINTR || errno == EAGAIN) continue;
      visitor.unreadable(name, std::strerror(errno));
      return {};
    }
  };
  visit_stream(name, next, 0, visitor);
}

void visit_file(const std::string& path, Visit& visitor) {
  // Without O_NONBLOCK, opening a pipe that has no writer yet could not be interrupted.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (descriptor < 0) return visitor.unreadable(path, std::strerror(errno));
  const auto close_it = [](const int* open_one) { close(*open_one); };
  const std::unique_ptr<const int, decltype(close_it)> owner(&descriptor);
  visit_descriptor(path, descriptor, visitor);
}

void visit_folder(const std::filesystem::path& folder, std::set<std::filesystem::path>& visited,
                  Visit& visitor) {
  std::error_code error;
  if (!visited.insert(std::filesystem::weakly_canonical(folder, error)).second) return;
  std::set<std::filesystem::path> entries;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    entries.insert(entry->path());
  }
  if (error) visitor.unreadable(folder, error.message());
  for (const auto& entry : entries) {
    const auto status = std::filesystem::status(entry, error);
    if (is_directory(status)) {
      visit_folder(entry, visited, visitor);
    } else if (is_regular_file(status)) {
      visit_file(entry, visitor);
    } else {
      visitor.unreadable(entry, error ? error.message() : "not a regular file");
    }
  }
}

}  // namespace

void visit_logs(const std::string& path, const LogVisitor& given) {
  Visit visitor{given};
  if (path == "-") return visit_descriptor("(standard input)", STDIN_FILENO, visitor);
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return visit_file(path, visitor);
  std::set<std::filesystem::path> visited;
  visit_folder(path, visited, visitor);
}

}  // namespace mndiag::attribution
