#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mndiag::attribution {

inline constexpr std::string_view xid_keyword = "NVRM: Xid";

struct DecodedXid {
  int code = 0;
  std::string device;  // As 0000:3b:00.
  std::optional<int> pid;
  std::string_view reading;  // One of xid_readings(), by which rules select it.
  std::string detail;
  std::string_view catalog_action;
  bool injected = false;
  bool cut_short = false;  // Its error words are missing, and may be on the next line.
};

std::optional<DecodedXid> decode_xid(std::string_view line);
const std::vector<std::string>& xid_readings();

}  // namespace mndiag::attribution
