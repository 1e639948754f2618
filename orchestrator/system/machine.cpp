#include "orchestrator/system/machine.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "orchestrator/system/subprocess.hpp"

namespace mndiag::os {
namespace {

std::string passwd_field(uid_t uid, char* passwd::*field) {
  std::vector<char> buffer(16384);
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? entry.*field : "";
}

}  // namespace

std::string read_small_file(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> chunk{};
  for (ssize_t count = 0; (count = read(file.get(), chunk.data(), chunk.size())) > 0;) {
    text.append(chunk.data(), static_cast<std::size_t>(count));
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string machine_identity() {
  struct stat network {};
  stat("/proc/self/ns/net", &network);
  // Nodes may share a kernel, which gives the number of a pod's namespace to the next.
  const std::string node = environment_variable("MNDIAG_IN_POD").empty() ? "" : "/" + host_name();
  return fmt::format("{}/{}{}", read_small_file("/proc/sys/kernel/random/boot_id"), network.st_ino, node);
}

std::string user_name(uid_t uid) {
  const std::string name = passwd_field(uid, &passwd::pw_name);
  return name.empty() ? std::to_string(uid) : name;
}

std::filesystem::path home_directory() {
  const std::string home = environment_variable("HOME");
  return home.empty() ? passwd_field(geteuid(), &passwd::pw_dir) : home;
}

std::filesystem::path own_program() {
  static const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  return program;
}

std::filesystem::path own_prefix() { return own_program().parent_path().parent_path(); }

ScratchFolder::ScratchFolder(bool prefer_memory) {
  for (const std::string& parent :
       {std::string(prefer_memory ? "/dev/shm" : ""), environment_variable("TMPDIR"), std::string("/tmp"),
        std::string("/dev/shm")}) {
    std::string path = parent + "/mndiag-XXXXXX";
    if (parent.empty() || mkdtemp(path.data()) == nullptr) continue;
    path_ = path;
    return;
  }
  checked(-1, "cannot make a temporary folder");
}

void ScratchFolder::remove() const {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace mndiag::os
