#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "results/model/decoding.hpp"

namespace mndiag::attribution {

struct LogVisitor {
  // A member of an archive is named ARCHIVE/MEMBER. If the stream breaks, it ends early and is also reported.
  std::function<void(const std::string& name, const NextBlock& next)> read;
  std::function<void(const std::string& name, const std::string& reason)> unreadable;
  std::function<void()> check;  // Called between blocks and while waiting. It may throw.
};

// Visits each log in a file, a folder or "-". Compression, archives and UTF-16 are known by content. What is
// packed in `path` may come to 1 GiB and a hundred times the bytes read; the rest is unreadable.
void visit_logs(const std::string& path, const LogVisitor& visitor);

}  // namespace mndiag::attribution
