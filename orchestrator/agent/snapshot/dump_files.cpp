#include "orchestrator/agent/snapshot/dump_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "orchestrator/system/descriptor.hpp"
#include "orchestrator/system/process_tree.hpp"
#include "results/attribution/hangs/dump_data.hpp"
#include "results/attribution/hangs/flight_record.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {
namespace {

constexpr const char* older_default = "/tmp/nccl_trace_rank_";  // Up to PyTorch 2.8.
constexpr const char* name_in_cache = "/torch/comm_lib_trace_rank_";

std::string as_seen_by(pid_t pid, const std::string& path) {
  return fmt::format("/proc/{}/{}{}", pid, path.starts_with('/') ? "root" : "cwd/", path);
}

bool is_dump_of(const struct stat& status, const DumpOwner& owner) {
  return S_ISREG(status.st_mode) && status.st_uid == owner.uid &&
         static_cast<double>(status.st_mtime + 1) >= owner.since &&
         static_cast<double>(status.st_mtime) <= owner.until;
}

// Opening a device may act on it, so the very file is judged before it is opened, whatever becomes of its
// path.
os::Descriptor open_if(const std::string& path, int flags, const auto& is_wanted) {
  const os::Descriptor found(open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!found || fstat(found.get(), &status) != 0 || !is_wanted(status)) return {};
  return os::Descriptor(
      open(fmt::format("/proc/self/fd/{}", found.get()).c_str(), flags | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace

std::vector<std::string> dump_prefixes_of(pid_t pid) {
  for (const char* name : {"TORCH_FR_DUMP_TEMP_FILE", "TORCH_NCCL_DEBUG_INFO_TEMP_FILE"}) {
    if (const std::string prefix = os::variable_of_process(pid, name); !prefix.empty())
      return {as_seen_by(pid, prefix)};
  }
  std::string cache = os::variable_of_process(pid, "XDG_CACHE_HOME");
  if (cache.empty()) cache = os::variable_of_process(pid, "HOME") + "/.cache";
  return {as_seen_by(pid, cache + name_in_cache), as_seen_by(pid, older_default)};
}

std::vector<std::string> usual_dump_prefixes(uid_t uid) {
  const passwd* user = getpwuid(uid);
  return {fmt::format("{}/.cache{}", user != nullptr ? user->pw_dir : "", name_in_cache), older_default};
}

bool request_dump(pid_t pid, int rank, uid_t uid) {
  const std::string prefix = os::variable_of_process(pid, "TORCH_NCCL_DEBUG_INFO_PIPE_FILE");
  if (prefix.empty()) return false;
  const os::Descriptor pipe =
      open_if(fmt::format("{}{}.pipe", as_seen_by(pid, prefix), rank), O_WRONLY,
              [&](const struct stat& status) { return S_ISFIFO(status.st_mode) && status.st_uid == uid; });
  return pipe && write(pipe.get(), "1\n", 2) > 0;
}

bool has_dump(const std::string& prefix, int rank, const DumpOwner& owner) {
  struct stat status {};
  return lstat((prefix + std::to_string(rank)).c_str(), &status) == 0 && is_dump_of(status, owner);
}

DumpFiles list_dumps(const std::string& prefix, const DumpOwner& owner) {
  constexpr std::size_t most_ranks = 100'000;
  const std::filesystem::path path = prefix;
  DumpFiles files{prefix};
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path.parent_path(), error), end;
       !error && entry != end && files.ranks.size() < most_ranks; entry.increment(error)) {
    const std::string name = entry->path().filename();
    const std::string stem = path.filename();
    const auto rank = name.starts_with(stem) && name.size() < stem.size() + 7
                          ? parse_integer(name.substr(stem.size()))
                          : std::nullopt;
    if (rank >= 0 && has_dump(prefix, static_cast<int>(*rank), owner))
      files.ranks.push_back(static_cast<int>(*rank));
  }
  return files;
}

SentDump read_dump(const std::string& prefix, int rank, const DumpOwner& owner) {
  const os::Descriptor file = open_if(prefix + std::to_string(rank), O_RDONLY,
                                      [&](const struct stat& status) { return is_dump_of(status, owner); });
  if (!file) return {.rank = rank, .error = "it cannot be opened"};
  std::string bytes;
  std::array<char, 1U << 16U> block{};
  for (ssize_t size = 0; bytes.size() <= attribution::max_dump_bytes &&
                         (size = read(file.get(), block.data(), block.size())) > 0;)
    bytes.append(block.data(), size);
  try {
    return {.rank = rank, .text = attribution::shorten_flight_record(bytes)};
  } catch (const MalformedData& error) {
    return {.rank = rank, .error = error.what()};
  }
}

}  // namespace mndiag::agent
