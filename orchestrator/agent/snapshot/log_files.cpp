#include <archive.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>

#include "orchestrator/agent/snapshot/line_reader.hpp"
#include "orchestrator/agent/snapshot/log_readers.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {
namespace {

// How far the stamps within a file may be out of order.
constexpr double stamp_disorder = 3600;

struct LogCopy {
  std::filesystem::path path;
  ino_t inode = 0;
  off_t size = 0;
  double written = 0;

  [[nodiscard]] bool is_compressed() const {
    const std::string ending = path.extension();
    return ending == ".gz" || ending == ".xz" || ending == ".zst" || ending == ".bz2";
  }
};

std::optional<LogCopy> inspect_copy(const std::filesystem::path& path) {
  struct stat info {};
  if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) return std::nullopt;
  return LogCopy{
      path, info.st_ino, info.st_size,
      static_cast<double>(info.st_mtim.tv_sec) + (static_cast<double>(info.st_mtim.tv_nsec) / 1e9)};
}

// NAME.1, NAME.2.gz and NAME-20260131, oldest first, and then NAME.
std::vector<LogCopy> copies_of(const std::filesystem::path& path) {
  const std::string name = path.filename();
  std::vector<LogCopy> copies;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path.parent_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string other = entry->path().filename();
    if (!other.starts_with(name + ".") && !other.starts_with(name + "-")) continue;
    if (std::isdigit(static_cast<unsigned char>(other[name.size() + 1])) == 0) continue;
    if (const auto copy = inspect_copy(entry->path())) copies.push_back(*copy);
  }
  std::ranges::sort(copies, {}, &LogCopy::written);
  if (const auto current = inspect_copy(path)) copies.push_back(*current);
  return copies;
}

// Steps back from the end, so that a short window of a long log costs little.
off_t offset_before(double time, const os::Descriptor& file, const LogCopy& copy) {
  for (off_t back = off_t{1} << 18U; back < copy.size; back *= 2) {
    std::string block(8192, '\0');
    block.resize(std::max(pread(file.get(), block.data(), block.size(), copy.size - back), ssize_t{0}));
    const std::size_t start = block.find('\n') + 1;
    const auto entry = parse_log_line(std::string_view(block).substr(start), copy.written);
    if (start > 0 && entry && entry->time < time) return copy.size - back + static_cast<off_t>(start);
  }
  return 0;
}

class LogFileReader {
 public:
  explicit LogFileReader(const LogQuery& query) : query_(query) {}

  // From `resume`, or else the lines from `since` on.
  void read_copy(const LogCopy& copy, std::optional<off_t> resume, double since) {
    const os::Descriptor file(open(copy.path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) return complain(copy, strerror(errno));
    reading.readable = true;
    const auto take = [&](std::string_view line) {
      const auto entry = parse_log_line(line, copy.written);
      if (entry && (resume || entry->time >= since) && entry->time <= query_.until) query_.take(*entry);
      return true;
    };
    if (copy.is_compressed()) return read_compressed(copy, file, take);
    const off_t start = resume ? *resume : offset_before(since - stamp_disorder, file, copy);
    lseek(file.get(), start, SEEK_SET);
    const LinesRead lines =
        read_whole_lines([&](char* buffer, std::size_t size) { return read(file.get(), buffer, size); }, take,
                         query_.deadline);
    if (lines.out_of_time) complain(copy, "it was not read in time");
    reading.cursor = fmt::format("{} {} {:.6f}", copy.inode, start + lines.bytes, started_);
  }

  LogReading reading;

 private:
  void read_compressed(const LogCopy& copy, const os::Descriptor& file,
                       const std::function<bool(std::string_view)>& take) {
    const std::unique_ptr<archive, int (*)(archive*)> stream(archive_read_new(), archive_read_free);
    archive_read_support_filter_all(stream.get());
    archive_read_support_format_raw(stream.get());
    archive_entry* only = nullptr;
    bool whole = archive_read_open_fd(stream.get(), file.get(), 65536) == ARCHIVE_OK &&
                 archive_read_next_header(stream.get(), &only) == ARCHIVE_OK;
    const auto unpack = [&](char* buffer, std::size_t size) {
      const long count = whole ? archive_read_data(stream.get(), buffer, size) : -1;
      whole = count >= 0;
      return count;
    };
    if (read_whole_lines(unpack, take, query_.deadline).out_of_time)
      complain(copy, "it was not read in time");
    if (!whole) complain(copy, "it is damaged");
  }

  void complain(const LogCopy& copy, std::string_view cause) {
    reading.problem = fmt::format("{}: {}", copy.path.string(), cause);
  }

  const LogQuery& query_;
  double started_ = wall_time();
};

}  // namespace

LogReading read_log_file(const std::filesystem::path& path, const LogQuery& query) {
  const std::vector<LogCopy> copies = copies_of(path);
  LogFileReader reader(query);
  // The cursor is a file's inode, how much of it was read, and when.
  auto cursor = words(query.cursor);
  cursor.resize(3);
  const off_t offset = parse_integer(cursor[1]).value_or(0);
  const auto last = std::ranges::find_if(copies, [&](const LogCopy& copy) {
    return std::to_string(copy.inode) == cursor[0] && copy.size >= offset && !copy.is_compressed();
  });
  if (last != copies.end()) {
    for (auto copy = last; copy != copies.end(); ++copy)
      reader.read_copy(*copy, copy == last ? offset : 0, 0);
    return reader.reading;
  }
  // A file that was truncated or compressed since the last reading is taken up again by its stamps.
  const double since = std::floor(parse_real(cursor[2]).value_or(query.since));
  for (const auto& copy : copies) {
    if (copy.written >= since || copy.path == path) reader.read_copy(copy, std::nullopt, since);
  }
  return reader.reading;
}

}  // namespace mndiag::agent
