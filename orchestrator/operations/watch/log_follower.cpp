#include "orchestrator/operations/watch/log_follower.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <glob.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"
#include "results/model/wall_clock.hpp"

namespace mndiag::watch {
namespace {

constexpr off_t most_bytes_at_once = off_t{4} << 20U;

std::vector<std::string> paths_matching(const std::string& pattern) {
  if (access(pattern.c_str(), F_OK) == 0 || errno == EACCES) return {pattern};
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

std::string bytes_at(int descriptor, off_t offset, off_t count) {
  std::string bytes(count, '\0');
  bytes.resize(std::max<ssize_t>(pread(descriptor, bytes.data(), bytes.size(), offset), 0));
  return bytes;
}

std::string bytes_before(int descriptor, off_t offset) {
  const off_t count = std::min<off_t>(offset, 256);
  return bytes_at(descriptor, offset - count, count);
}

off_t size_of_file(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 ? status.st_size : 0;
}

double seconds_in_writing(int descriptor) {
  struct statx status {};
  if (statx(descriptor, "", AT_EMPTY_PATH, STATX_BTIME | STATX_MTIME, &status) != 0 ||
      (status.stx_mask & STATX_BTIME) == 0)
    return 0;
  const auto seconds = [](statx_timestamp time) {
    return static_cast<double>(time.tv_sec) + time.tv_nsec * 1e-9;
  };
  return std::max(0.0, seconds(status.stx_mtime) - seconds(status.stx_btime));
}

}  // namespace

LogFollower::File* LogFollower::open(const std::string& name) {
  os::Descriptor descriptor =
      name == "-" ? os::duplicate(STDIN_FILENO)
                  : os::Descriptor(::open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  struct stat status {};
  const bool opened = descriptor && fstat(descriptor.get(), &status) == 0;
  if (!opened || S_ISDIR(status.st_mode)) {
    if ((!opened && errno == ENOENT) || std::ranges::count(unreadable_, name) > 0) return nullptr;
    notices_.push_back(
        fmt::format("the log {} cannot be read: {}", quote(name), std::strerror(opened ? EISDIR : errno)));
    unreadable_.push_back(name);
    return nullptr;
  }
  const std::pair identity{status.st_dev, status.st_ino};
  if (std::ranges::count(files_, identity, &File::identity) > 0) return nullptr;
  // Of a name's earlier files, the one that has been quiet for longest makes room.
  constexpr int most_generations = 4;
  if (std::ranges::count(files_, name, &File::name) >= most_generations)
    files_.erase(std::ranges::min_element(files_, {},
                                          [&](const File& f) { return std::pair(f.name != name, f.grew); }));
  return &files_.emplace_back(File{name, std::move(descriptor), identity, !S_ISREG(status.st_mode)});
}

void LogFollower::follow(const std::string& pattern, bool with_backlog) {
  if (std::ranges::count(patterns_, pattern) > 0) return;
  if (pattern != "-") patterns_.push_back(pattern);
  const auto paths = pattern == "-" ? std::vector{pattern} : paths_matching(pattern);
  for (const auto& path : paths) {
    const std::size_t known = notices_.size();
    File* file = open(path);
    if (notices_.size() > known && path == pattern) {
      const std::string reason = notices_.back();
      notices_.pop_back();
      throw_usage(reason, "Give --log a file that you may read, or a pattern such as 'logs/*.log'.");
    }
    if (file == nullptr || file->is_pipe) continue;
    const off_t size = size_of_file(file->descriptor.get());
    file->offset = with_backlog ? std::max<off_t>(0, size - most_bytes_at_once) : size;
    file->tail = bytes_before(file->descriptor.get(), file->offset);
    if (with_backlog && size > 0) file->written_over = seconds_in_writing(file->descriptor.get());
  }
  if (paths.empty()) notices_.push_back(fmt::format("waiting for the log {} to appear", quote(pattern)));
}

void LogFollower::look_for_files() {
  for (const auto& pattern : patterns_) {
    for (const auto& path : paths_matching(pattern)) open(path);
  }
}

// A pipe may first replay a file, as from cat or tail.
bool LogFollower::gives_the_present(const File& file) {
  constexpr double clock_error = 600;
  if (file.is_pipe) return file.has_paused;
  struct stat status {};
  return !file.written_over && fstat(file.descriptor.get(), &status) == 0 &&
         seconds_since_1970() - static_cast<double>(status.st_mtime) < clock_error;
}

std::string LogFollower::new_bytes(File& file) {
  const int descriptor = file.descriptor.get();
  if (file.is_pipe) {
    pollfd readable{descriptor, POLLIN, 0};
    std::string bytes;
    std::array<char, 65536> block{};
    while (!file.closed && std::ssize(bytes) < most_bytes_at_once && poll(&readable, 1, 0) > 0) {
      const ssize_t count = ::read(descriptor, block.data(), block.size());
      if (count < 0) break;
      file.closed = count == 0;
      bytes.append(block.data(), count);
    }
    return bytes;
  }
  const off_t size = size_of_file(descriptor);
  if (size < file.offset || bytes_before(descriptor, file.offset) != file.tail) {
    file.offset = 0;
    file.tail.clear();
    if (!file.unfinished.empty()) file.unfinished += '\n';
  }
  // A writer that does not append leaves a hole where the truncated part was.
  if (size > file.offset) file.offset = std::max(file.offset, lseek(descriptor, file.offset, SEEK_DATA));
  std::string bytes =
      bytes_at(descriptor, file.offset, std::clamp<off_t>(size - file.offset, 0, most_bytes_at_once));

  if (bytes.empty()) return bytes;
  file.offset += std::ssize(bytes);
  file.tail = bytes_before(descriptor, file.offset);
  std::erase(bytes, '\0');
  return bytes;
}

std::string LogFollower::whole_lines(File& file, const std::string& bytes) {
  constexpr std::size_t longest_line = std::size_t{1} << 16U;
  if (bytes.empty() && !file.closed) return "";
  std::string text = std::exchange(file.unfinished, {}) + bytes;
  const std::size_t end = text.find_last_of("\r\n") + 1;
  if (end > 0) file.after_return = text[end - 1] == '\r';
  // A bar is drawn after its carriage return, and is whole when it has its closing bracket.
  const bool is_bar = file.after_return && trim(text).ends_with(']');
  if (end < text.size() && (is_bar || file.closed || text.size() - end > longest_line)) return text + '\r';
  file.unfinished = text.substr(end);
  text.resize(end);
  return text;
}

std::vector<LogText> LogFollower::read(double now) {
  constexpr double look_interval = 0.5;
  constexpr double line_patience = 1;
  if (!looked_ || now - *looked_ >= look_interval) {
    look_for_files();
    looked_ = now;
  }
  std::vector<LogText> texts;
  for (File& file : files_) {
    const std::string bytes = new_bytes(file);
    const bool has_grown = !bytes.empty();
    if (has_grown) file.grew = now;
    file.has_given |= has_grown;
    file.has_paused |= file.has_given && now - file.grew >= line_patience;
    file.gave_torn = file.gave_torn && !has_grown;
    const bool bytes_may_be_old = has_grown && !gives_the_present(file);
    const bool may_be_old = bytes_may_be_old || (file.unfinished_may_be_old && !file.unfinished.empty());
    const auto written_over = std::exchange(file.written_over, std::nullopt);
    std::string text = whole_lines(file, bytes);
    file.unfinished_may_be_old = text.empty() ? may_be_old : bytes_may_be_old;
    if (!text.empty()) texts.push_back({file.name, std::move(text), written_over, false, may_be_old});
    if (!file.unfinished.empty() && now - file.grew >= line_patience && !std::exchange(file.gave_torn, true))
      texts.push_back({file.name, file.unfinished, std::nullopt, true, file.unfinished_may_be_old});
  }
  return texts;
}

bool LogFollower::has_ended() const { return !files_.empty() && std::ranges::all_of(files_, &File::closed); }

}  // namespace mndiag::watch
