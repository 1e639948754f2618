// NCCL's log lines, which begin "node1:4121:4199 [1] NCCL INFO ".
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace mndiag {

struct NcclMessage {
  std::size_t begin = 0;  // Of its prefix, or of the time before that, within the line.
  std::string_view host;
  int pid = 0;
  int gpu = 0;
  std::string_view text;  // Up to the next message.
};

// A launcher may put anything before a message, and run those of two ranks together.
std::vector<NcclMessage> nccl_messages(std::string_view line);

// Ranks that write at once tear each other's lines, so that "node41" comes out as "e41" or "nodnode41".
class TornNames {
 public:
  void add(const std::string& name, int pid, std::size_t lines = 1);
  // Each torn name, with the commoner one that has the same process and the same ending.
  [[nodiscard]] std::map<std::string, std::string> mended() const;

 private:
  std::map<std::string, std::size_t> lines_;
  std::map<int, std::set<std::string>> by_pid_;
  std::size_t processes_ = 0;
};

}  // namespace mndiag
