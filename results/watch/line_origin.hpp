// Who wrote a line, as far as its prefixes and the name of its file tell.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace mndiag::watch {

struct LineOrigin {
  std::optional<int> rank;
  std::optional<int> task;  // From srun --label. Under torchrun a task is a whole host, and no rank.
  std::string host;
  std::string log;
  // Equal for the lines of one writer: it also holds a task's label and a rank within the host.
  std::string writer;
};

class OriginReader {
 public:
  // Where the job's hosts are known, no other word is taken for a host.
  explicit OriginReader(std::set<std::string, std::less<>> hosts = {}) : hosts_(std::move(hosts)) {}

  [[nodiscard]] LineOrigin read(const std::string& log, const std::string& line) const;

 private:
  [[nodiscard]] std::string known_host_in(std::string_view text) const;

  std::set<std::string, std::less<>> hosts_;
};

}  // namespace mndiag::watch
