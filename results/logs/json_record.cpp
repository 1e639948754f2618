#include <algorithm>

#include "results/logs/line_prefix.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"

namespace mndiag {
namespace {

// The first of these members that is text. The journal writes text that is not UTF-8 as an array of bytes.
std::string text_member(const Json& record, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const auto member = record.find(name);
    if (member == record.end()) continue;
    if (member->is_string()) return member->get<std::string>();
    if (!member->is_array()) continue;
    std::string bytes;
    for (const auto& byte : *member) {
      if (byte.is_number_unsigned()) bytes += static_cast<char>(byte.get<unsigned>());
    }
    return bytes;
  }
  return "";
}

std::string header_of(const Json& record) {
  const auto microseconds = parse_integer(text_member(record, {"__REALTIME_TIMESTAMP"}));
  const Stamp stamp = microseconds ? epoch_stamp(static_cast<double>(*microseconds) / 1e6) : Stamp{};
  if (!stamp.wall) return text_member(record, {"time", "timestamp", "@timestamp", "ts"});
  const std::string host = text_member(record, {"_HOSTNAME"});
  std::string time = time_text(*stamp.wall, true);
  if (host.empty()) return time;
  const std::string program = text_member(record, {"SYSLOG_IDENTIFIER", "_TRANSPORT"});
  return time + " " + host + (program == "kernel" ? " kernel:" : " journal[0]:");
}

}  // namespace

std::optional<std::string> line_from_json(std::string_view line) {
  if (!line.starts_with("{") || !contains(line.substr(0, 4), "\"")) return std::nullopt;
  try {
    const Json record = parse_json(line);
    std::string message = text_member(record, {"MESSAGE", "log", "message", "msg"});
    strip_escapes(message, 0, message.size());
    std::ranges::replace_if(
        message, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    return message.empty() ? "" : std::string(trim(header_of(record) + " " + message));
  } catch (const MalformedData&) {
    return std::nullopt;
  }
}

}  // namespace mndiag
