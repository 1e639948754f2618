#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mndiag {

inline constexpr std::string_view xid_keyword = "NVRM: Xid";

struct DecodedXid {
  int code = 0;
  std::string device;  // As 0000:3b:00.
  std::optional<int> pid;
  std::string_view reading;  // One of xid_readings(), by which rules select it.
  std::string detail;
  std::string_view catalog_action;
  int caused_by = 0;  // The earlier Xid for which, the driver says, it ended this process's work.
  bool injected = false;
  bool cut_short = false;  // Its error words are missing, and may be on the next line.
};

std::optional<DecodedXid> decode_xid(std::string_view line);
// What such a line alone tells of that earlier Xid.
DecodedXid cause_of_teardown(const DecodedXid& teardown);
const std::vector<std::string>& xid_readings();

}  // namespace mndiag
