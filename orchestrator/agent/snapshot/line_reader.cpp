#include "orchestrator/agent/snapshot/line_reader.hpp"

#include <string>

namespace mndiag::agent {

LinesRead read_whole_lines(const std::function<long(char*, std::size_t)>& read,
                           const std::function<bool(std::string_view)>& take,
                           os::Clock::time_point deadline) {
  constexpr std::size_t longest_line = 65536;
  std::string buffer(longest_line, '\0');
  std::string line;
  LinesRead result;
  for (std::uint64_t position = 0; !(result.out_of_time = os::Clock::now() > deadline);) {
    const long count = read(buffer.data(), buffer.size());
    if (count <= 0) break;
    for (std::string_view rest(buffer.data(), static_cast<std::size_t>(count)); !rest.empty();) {
      const std::size_t end = rest.find('\n');
      const std::size_t used = end == std::string_view::npos ? rest.size() : end + 1;
      line += rest.substr(0, std::min(end, longest_line - line.size()));
      rest.remove_prefix(used);
      position += used;
      if (end == std::string_view::npos) break;
      if (!take(line)) return result;
      result.bytes = position;
      line.clear();
    }
  }
  result.out_of_time = os::Clock::now() > deadline;
  return result;
}

}  // namespace mndiag::agent
