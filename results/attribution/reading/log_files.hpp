#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace mndiag::attribution {

// Gives the next block of a stream, which stays valid until the next call; empty at the end.
using NextBlock = std::function<std::string_view()>;

struct LogVisitor {
  // A member of an archive is named ARCHIVE/MEMBER. If the stream breaks, it ends early and is also reported.
  std::function<void(const std::string& name, const NextBlock& next)> read;
  std::function<void(const std::string& name, const std::string& reason)> unreadable;
  std::function<void()> check;  // Called between blocks and while waiting. It may throw.
};

// Visits each log in a file, a folder or "-". Compression, archives and UTF-16 are known by content.
void visit_logs(const std::string& path, const LogVisitor& visitor);

}  // namespace mndiag::attribution
