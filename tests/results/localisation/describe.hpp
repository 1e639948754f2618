// Causes as short text, so that a test states its whole expectation in one line.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tests/results/localisation/planted_faults.hpp"

namespace mndiag::planted {

// "host 4-7 send", or "link 1,3". Runs of three or more ranks are shortened.
inline std::string describe(const localisation::Part& part) {
  std::string text = part.scope == Scope::device ? "device"
                     : part.scope == Scope::host ? "host"
                     : part.scope == Scope::link ? "link"
                                                 : "rack";
  const auto& ranks = part.ranks;
  for (std::size_t at = 0; at < ranks.size(); ++at) {
    std::size_t last = at;
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    text += at == 0 ? ' ' : ',';
    text += std::to_string(ranks[at]);
    if (last < at + 2) continue;
    text += '-';
    text += std::to_string(ranks[last]);
    at = last;
  }
  if (part.direction) text += part.direction == Direction::send ? " send" : " receive";
  return text;
}

// "failed device 0 | link 0,1; slow host 2"
inline std::string describe(const std::vector<localisation::Cause>& causes) {
  std::vector<std::string> lines;
  for (const localisation::Cause& cause : causes) {
    std::string& line = lines.emplace_back(cause.slow ? "slow " : "failed ");
    for (const localisation::Part& part : cause.candidates)
      line.append(&part == cause.candidates.data() ? "" : " | ").append(describe(part));
  }
  std::ranges::sort(lines);
  std::string text;
  for (const std::string& line : lines) text.append(text.empty() ? "" : "; ").append(line);
  return text;
}

inline std::string first_causes(const Cluster& cluster) {
  return describe(localisation::localise(cluster.places(), measure(cluster)));
}
inline std::string final_causes(const Cluster& cluster) { return describe(diagnose(cluster).causes); }

}  // namespace mndiag::planted
