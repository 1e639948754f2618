#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

namespace mndiag::os {

// For /proc and /sys. Empty if it cannot be read; without the last line's end.
std::string read_small_file(const std::filesystem::path& path);

std::string host_name();
// Equal for all processes of one running kernel that share its network.
std::string machine_identity();
// The number, if it has no name.
std::string user_name(uid_t uid);
std::filesystem::path home_directory();

// The installation that this program belongs to: the folder above bin.
std::filesystem::path own_prefix();
std::filesystem::path own_program();

// A private folder, removed with its contents.
class ScratchFolder {
 public:
  // In the first of the usual places that works. Throws std::system_error if none does.
  explicit ScratchFolder(bool prefer_memory = false);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { remove(); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  void remove() const;

 private:
  std::filesystem::path path_;
};

}  // namespace mndiag::os
