#include "results/storage/files.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <memory>
#include <system_error>

namespace mndiag::storage {
namespace {

bool write_file(const std::filesystem::path& path, const char* mode, std::string_view contents,
                bool durable) {
  std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), mode), std::fclose);
  return file && std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
         std::fflush(file.get()) == 0 && (!durable || fsync(fileno(file.get())) == 0) &&
         std::fclose(file.release()) == 0;
}

[[noreturn]] void throw_unwritable(const std::filesystem::path& path, int error) {
  throw std::system_error(error, std::generic_category(), "cannot write " + path.string());
}

}  // namespace

void write_atomically(const std::filesystem::path& path, std::string_view contents) {
  const auto temporary =
      path.parent_path() / fmt::format(".{}.{}.tmp", path.filename().string(), syscall(SYS_gettid));
  if (write_file(temporary, "we", contents, true) && std::rename(temporary.c_str(), path.c_str()) == 0)
    return;
  const int error = errno;
  std::remove(temporary.c_str());
  throw_unwritable(path, error);
}

void append_to_file(const std::filesystem::path& path, std::string_view contents) {
  if (!write_file(path, "ae", contents, false)) throw_unwritable(path, errno);
}

}  // namespace mndiag::storage
