#include "results/storage/files.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace mndiag::storage {
namespace {

void require_written(bool worked, const std::filesystem::path& path) {
  if (const int error = errno; !worked)
    throw std::system_error(error, std::generic_category(), "cannot write " + path.string());
}

// `shown` is the file's name in an error.
void write_file(const std::filesystem::path& path, const char* mode, const Writer& write, bool durable,
                const std::filesystem::path& shown) {
  std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), mode), std::fclose);
  require_written(file != nullptr, shown);
  write([&](std::string_view piece) {
    require_written(std::fwrite(piece.data(), 1, piece.size(), file.get()) == piece.size(), shown);
  });
  require_written(std::fflush(file.get()) == 0 && (!durable || fsync(fileno(file.get())) == 0) &&
                      std::fclose(file.release()) == 0,
                  shown);
}

}  // namespace

void write_atomically(const std::filesystem::path& path, const Writer& write) {
  const auto temporary =
      path.parent_path() / fmt::format(".{}.{}.tmp", path.filename().string(), syscall(SYS_gettid));
  try {
    write_file(temporary, "we", write, true, path);
    require_written(std::rename(temporary.c_str(), path.c_str()) == 0, path);
  } catch (...) {
    std::remove(temporary.c_str());
    throw;
  }
}

void write_atomically(const std::filesystem::path& path, std::string_view contents) {
  write_atomically(path, [&](const TextSink& sink) { sink(contents); });
}

void append_to_file(const std::filesystem::path& path, const Writer& write) {
  write_file(path, "ae", write, false, path);
}

void append_to_file(const std::filesystem::path& path, std::string_view contents) {
  append_to_file(path, [&](const TextSink& sink) { sink(contents); });
}

}  // namespace mndiag::storage
