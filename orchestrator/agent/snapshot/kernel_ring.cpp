#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "orchestrator/agent/snapshot/line_reader.hpp"
#include "orchestrator/agent/snapshot/log_readers.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {
namespace {

struct RingRecord {
  bool from_kernel;  // Programs may write to the ring too.
  std::int64_t sequence;
  double uptime;
  std::string_view message;
};

std::optional<RingRecord> parse_ring_record(std::string_view line) {
  const std::size_t end = line.find(';');
  const auto fields = split(line.substr(0, end), ',');
  if (end == std::string_view::npos || fields.size() < 3) return std::nullopt;
  const auto priority = parse_integer(fields[0]);
  const auto sequence = parse_integer(fields[1]);
  const auto microseconds = parse_integer(fields[2]);
  if (!priority || !sequence || !microseconds) return std::nullopt;
  return RingRecord{*priority < 8, *sequence, static_cast<double>(*microseconds) / 1e6, line.substr(end + 1)};
}

// The kernel escapes the line ends within a message.
void take_each_line(double time, std::string_view message, const LogQuery& query) {
  constexpr std::string_view line_end = "\\x0a";
  for (std::size_t end = 0; end != std::string_view::npos;) {
    end = message.find(line_end);
    if (end != 0 && !message.empty()) query.take({time, "kernel", message.substr(0, end)});
    if (end != std::string_view::npos) message.remove_prefix(end + line_end.size());
  }
}

}  // namespace

LogReading read_kernel_ring(const std::filesystem::path& device, const LogQuery& query) {
  const os::Descriptor ring(open(device.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!ring)
    return {.problem = errno == ENOENT ? "" : fmt::format("{}: {}", device.string(), strerror(errno))};

  // The cursor is the last record's number, and when it was read.
  const auto cursor = words(query.cursor);
  const bool resumes = cursor.size() == 2;
  std::int64_t last = resumes ? parse_integer(cursor[0]).value_or(-1) : -1;
  const double booted = boot_time();
  const double now = wall_time();
  const double last_read = resumes ? std::min(parse_real(cursor[1]).value_or(0), now) : 0;
  std::optional<double> oldest;
  const auto read_records = [&](char* buffer, std::size_t size) {
    long count = 0;
    while ((count = read(ring.get(), buffer, size)) < 0 && errno == EPIPE) continue;  // It was overwritten.
    return count;
  };
  const auto take = [&](std::string_view line) {
    const auto record = parse_ring_record(line);
    if (!record) return true;
    if (!oldest) oldest = record->sequence == 0 ? booted : booted + record->uptime;
    if (record->sequence <= last) return true;
    last = record->sequence;
    // The kernel's stamps drift from the clock, but a record that is new was written since the last reading.
    const double time = std::clamp(booted + record->uptime, last_read, wall_time());
    if (record->from_kernel && (resumes || time >= query.since) && time <= query.until)
      take_each_line(time, record->message, query);
    return true;
  };
  const bool out_of_time = read_whole_lines(read_records, take, query.deadline).out_of_time;
  return {.readable = true,
          .problem = out_of_time ? "the kernel's log was not read in time" : "",
          .cursor = fmt::format("{} {:.6f}", last, now),
          .reaches_back_to = oldest.value_or(booted)};
}

}  // namespace mndiag::agent
