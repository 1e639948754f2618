#include "results/logs/line_prefix.hpp"

#include <algorithm>

#include "results/logs/nccl_lines.hpp"
#include "results/model/regex.hpp"
#include "results/model/text.hpp"

namespace mndiag {
namespace {

std::optional<int> read_id(TextCursor& cursor) {
  const auto value = cursor.number(1, 9);
  return value ? std::optional(static_cast<int>(*value)) : std::nullopt;
}

bool is_mild_level(std::string_view word) {
  return word == "INFO" || word == "WARN" || word == "WARNING" || word == "DEBUG";
}

void keep_stamp(const Stamp& stamp, LinePrefix& prefix) {
  // The outermost is a collector's, which is the likeliest to have a year and a zone.
  if (prefix.stamp.wall) return;
  const auto uptime = prefix.stamp.uptime;
  prefix.stamp = stamp;
  prefix.stamp.uptime = uptime;
}

// "node1 kernel: " or "node1 slurmd[12]: ". An application's "INFO trainer: " and glog's "4121 api.py:874]"
// look much the same.
void read_syslog_header(TextCursor& cursor, bool syslog_stamp, LinePrefix& prefix) {
  TextCursor after = cursor;
  after.skip_spaces();
  const std::string_view host = after.take_while(is_host_character);
  if (std::ranges::all_of(host, is_digit) || is_mild_level(host) || host == "ERROR" || !after.skip(" "))
    return;
  const std::string_view tag = after.take_while([](char c) { return is_host_character(c) || c == '/'; });
  const bool has_pid = after.skip("[") && after.number() && after.skip("]");
  if (tag.empty() || !after.skip(":")) return;
  const bool is_program = tag.front() >= 'a' && is_letter(tag.front()) && std::ranges::any_of(host, is_digit);
  if (tag != "kernel" && !(syslog_stamp && (has_pid || is_program))) return;
  prefix.host = host;
  prefix.from_syslog = true;
  cursor = after;
}

bool read_bare_stamp(TextCursor& cursor, LinePrefix& prefix) {
  const std::string_view before = cursor.rest;
  const auto stamp = read_stamp(cursor);
  if (!stamp) return false;
  keep_stamp(*stamp, prefix);
  if (cursor.skip(" stdout F ") || cursor.skip(" stderr F ")) return true;  // A container runtime's.
  read_syslog_header(cursor, !stamp->has_year || stamp->utc_offset_s || before[10] == 'T', prefix);
  return true;
}

// "<4>", and the rest of an RFC 5424 header if there is one.
bool read_priority(TextCursor& cursor, LinePrefix& prefix) {
  if (!cursor.skip("<") || !cursor.number(1, 3) || !cursor.skip(">")) return false;
  if (!cursor.skip("1 ")) return true;
  if (const auto stamp = read_stamp(cursor)) keep_stamp(*stamp, prefix);
  cursor.skip("-");
  for (int field = 0; field < 4; ++field) {  // Host, program, process and message id.
    cursor.skip_spaces();
    const std::string_view value = cursor.take_while([](char c) { return c != ' '; });
    if (field == 0 && value != "-") prefix.host = value;
  }
  prefix.from_syslog = true;
  cursor.skip(" -");
  return true;
}

// "6,1024,51204118342,-;"
bool read_kmsg_header(TextCursor& cursor, LinePrefix& prefix) {
  if (!cursor.number(1, 4) || !cursor.skip(",") || !cursor.number() || !cursor.skip(",")) return false;
  const auto microseconds = cursor.number();
  if (!microseconds || !cursor.skip(",")) return false;
  cursor.take_while([](char c) { return c != ';' && c != ' '; });
  if (!cursor.skip(";")) return false;
  prefix.stamp.uptime = static_cast<double>(*microseconds) / 1e6;
  return true;
}

bool read_task_label(TextCursor& cursor, LinePrefix& prefix) {
  const auto task = read_id(cursor);
  if (!task || !cursor.skip(":") || is_digit(cursor.peek()) || prefix.task) return false;
  prefix.task = task;
  return true;
}

bool read_seconds(TextCursor inside, LinePrefix& prefix) {
  constexpr double year_2001 = 1e9;
  inside.skip_spaces();
  const auto whole = inside.number(1, 10);
  if (!whole || inside.peek() != '.') return false;
  const double seconds = static_cast<double>(*whole) + inside.fraction();
  if (!inside.rest.empty()) return false;
  if (seconds < year_2001) prefix.stamp.uptime = seconds;
  if (seconds >= year_2001) keep_stamp(epoch_stamp(seconds), prefix);
  return true;
}

// "Mar 9 22:14", or the "  +0.000213" of the other lines in that minute.
bool read_relative_time(TextCursor inside, LinePrefix& prefix) {
  const std::string_view text = inside.rest;
  if (text.size() < 10 || text.size() > 24) return false;
  inside.skip_spaces();
  if (inside.skip("+") && inside.number() && inside.skip_one_of(".,") && inside.number(6, 6) &&
      inside.rest.empty()) {
    prefix.by_the_minute = true;
    return true;
  }
  const auto stamp = text[text.size() - 3] == ':' ? parse_stamp(std::string(text) + ":30") : std::nullopt;
  if (!stamp || stamp->has_year) return false;
  keep_stamp(*stamp, prefix);
  prefix.by_the_minute = true;
  return true;
}

// Open MPI's "node1:04121", whose five digits tell it from a file and a line, or UCX's "node1:4121 :0:4121".
void read_host_and_pid(TextCursor inside, LinePrefix& prefix) {
  const std::string_view host = inside.take_while(is_host_character);
  const bool is_ucx =
      std::ranges::count(inside.rest, ':') == 3 && is_letter(host.empty() ? ' ' : host.front());
  const auto pid = !host.empty() && inside.skip(":") ? inside.number(is_ucx ? 1 : 5, 7) : std::nullopt;
  if (!pid || host.ends_with(".py") || !prefix.host.empty()) return;
  prefix.host = host;
  prefix.pid = static_cast<int>(*pid);
}

bool read_brackets(TextCursor& cursor, LinePrefix& prefix) {
  if (!cursor.skip("[")) return false;
  const TextCursor inside{cursor.take_while([](char c) { return c != ']'; })};
  if (!cursor.skip("]") || is_mild_level(inside.rest)) return false;
  if (TextCursor rank = inside; rank.skip("rank")) {
    rank.skip_one_of(": ");
    rank.skip_spaces();
    if (!prefix.rank) prefix.rank = read_id(rank);
  } else if (cursor.skip("<stdout>") || cursor.skip("<stderr>")) {
    if (const auto comma = inside.rest.rfind(','); comma != std::string_view::npos)
      rank.rest.remove_prefix(comma + 1);
    prefix.rank = read_id(rank);
  } else if (rank.skip("default")) {  // torchrun's --tee.
    prefix.local_rank = read_id(rank);
  } else if (rank.skip("pod/")) {  // kubectl logs --prefix.
    prefix.host = rank.take_while(is_host_character);
  } else if (const auto number = read_id(rank); number && rank.rest.empty() && cursor.peek() == ' ') {
    prefix.rank = number;  // MPICH's -prepend-rank.
  } else if (read_seconds(inside, prefix)) {
    if (!prefix.from_syslog) read_syslog_header(cursor, false, prefix);  // The journal's monotonic form.
  } else if (const auto stamp = parse_stamp(inside.rest)) {
    keep_stamp(*stamp, prefix);
  } else if (!read_relative_time(inside, prefix)) {
    read_host_and_pid(inside, prefix);
    if (prefix.tag.empty()) prefix.tag = inside.rest;
  }
  cursor.skip(":");
  return true;
}

// Ray's "(Worker pid=12, ip=10.0.0.2)"
bool read_ray_label(TextCursor& cursor, LinePrefix& prefix) {
  if (!cursor.skip("(")) return false;
  const std::string_view inside = cursor.take_while([](char c) { return c != ')'; });
  const std::size_t pid = inside.find("pid=");
  if (pid == std::string_view::npos || !cursor.skip(")")) return false;
  if (cursor.rest.ends_with("x across cluster]")) return true;  // The line stands for many workers.
  TextCursor fields{inside.substr(pid + 4)};
  prefix.pid = read_id(fields);
  if (fields.skip(", ip=")) prefix.host = fields.take_while(is_host_character);
  return true;
}

// "kern  :warn  : ", from dmesg --decode.
bool read_facility(TextCursor& cursor, LinePrefix& /*prefix*/) {
  constexpr std::size_t width = 15;
  if (cursor.peek(6) != ':' || cursor.peek(13) != ':' || cursor.peek(14) != ' ') return false;
  if (!cursor.rest.starts_with("kern  ") && !cursor.rest.starts_with("daemon")) return false;
  cursor.rest.remove_prefix(width);
  return true;
}

// "node1: ", as pdsh, clush, DeepSpeed and nccl-tests write it, or PALS's "node1.site 12: ".
bool read_host_label(TextCursor& cursor, LinePrefix& prefix) {
  static const RE2 shaped(R"([a-z][a-z0-9.-]*\d[a-z0-9.-]*|\d+(?:\.\d+){3})");
  static const RE2 other(
      R"((?:python|nvidia|rank|eth|ib|bond|cuda|step|epoch|iter|nvme)(?:-nvswitch)?[\d.]*)");
  const std::string_view name = cursor.take_while(is_host_character);
  const auto rank = contains(name, ".") && cursor.skip(" ") ? read_id(cursor) : std::nullopt;
  if (!cursor.skip(": ") || !prefix.host.empty() || !prefix.stamp.empty()) return false;
  if (!RE2::FullMatch(for_re2(name), shaped) || RE2::FullMatch(for_re2(name), other)) return false;
  prefix.host = name;
  if (rank) prefix.rank = rank;
  return true;
}

bool read_one_prefix(TextCursor& cursor, LinePrefix& prefix) {
  for (const auto read : {read_brackets, read_priority, read_ray_label, read_kmsg_header, read_task_label,
                          read_bare_stamp, read_facility, read_host_label}) {
    if (TextCursor after = cursor; read(after, prefix)) {
      cursor = after;
      return true;
    }
  }
  return false;
}

// MLPerf's records, which are JSON, have their time in milliseconds.
void read_mlperf_time(LinePrefix& prefix) {
  constexpr std::string_view member = "\"time_ms\": ";
  const std::size_t at =
      prefix.message.starts_with(":::MLLOG") ? prefix.message.find(member) : std::string_view::npos;
  if (at == std::string_view::npos) return;
  if (const auto milliseconds = TextCursor{prefix.message.substr(at + member.size())}.number())
    keep_stamp(epoch_stamp(static_cast<double>(*milliseconds) / 1000), prefix);
}

// These two are known wherever they stand, as after a progress bar or a prefix of an unknown kind.
void find_embedded_prefixes(LinePrefix& prefix) {
  const std::string_view message = prefix.message;
  if (const auto nccl = nccl_messages(message); !nccl.empty()) {
    if (is_address(prefix.host)) prefix.address = prefix.host;
    if (!prefix.from_syslog) prefix.host = nccl.front().host;
    prefix.pid = nccl.front().pid;
    prefix.gpu = nccl.front().gpu;
  }
  if (const std::size_t label = message.find("[rank"); !prefix.rank && label != std::string_view::npos) {
    TextCursor cursor{message.substr(label + 5)};
    const auto rank = read_id(cursor);
    if (!rank || !cursor.skip("]:")) return;
    prefix.rank = rank;
    prefix.message = trim(cursor.rest);
  }
}

}  // namespace

bool is_address(std::string_view name) {
  return contains(name, ":") ||
         (contains(name, ".") && name.find_first_not_of("0123456789.") == std::string_view::npos);
}

LinePrefix parse_prefix(std::string_view line) {
  constexpr int most_prefixes = 12;
  LinePrefix prefix;
  TextCursor cursor{line};
  for (int count = 0; count < most_prefixes; ++count) {
    cursor.skip_spaces();
    cursor.skip("\xef\xbb\xbf");
    if (!read_one_prefix(cursor, prefix)) break;
  }
  prefix.message = cursor.rest;
  find_embedded_prefixes(prefix);
  read_mlperf_time(prefix);
  if (prefix.host.starts_with("localhost")) prefix.host = {};
  return prefix;
}

void MinuteStamps::complete(LinePrefix& prefix, std::uint64_t number) {
  constexpr std::uint64_t longest_message = 20;
  if (number > line_ + longest_message) minute_ = {};
  if (!prefix.by_the_minute) return;
  line_ = number;
  if (prefix.stamp.wall) minute_ = prefix.stamp;
  prefix.stamp = minute_;
}

std::size_t strip_escapes(std::string& text, std::size_t begin, std::size_t end) {
  std::size_t from = std::string_view(text).substr(0, end).find('\x1b', begin);
  if (from == std::string_view::npos) return end;
  std::size_t to = from;
  while (from < end) {
    const char c = text[from++];
    if (c != '\x1b') {
      text[to++] = c;
    } else if (from < end && (text[from] == '[' || text[from] == '(')) {
      for (++from; from < end && text[from] >= '0' && text[from] <= '?';) ++from;
      if (from < end && is_letter(text[from])) ++from;
    }
  }
  text.erase(to, end - to);
  return to;
}

}  // namespace mndiag
