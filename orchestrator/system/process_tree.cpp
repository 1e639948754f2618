#include "orchestrator/system/process_tree.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <sstream>

#include "orchestrator/system/machine.hpp"

namespace mndiag::os {

std::optional<ProcessInfo> inspect_process(pid_t pid) {
  const std::string stat = read_small_file(fmt::format("/proc/{}/stat", pid));
  // The name is in parentheses, and may hold any character.
  const std::size_t open = stat.find('(');
  const std::size_t close = stat.rfind(')');
  if (open == std::string::npos || close == std::string::npos) return std::nullopt;
  ProcessInfo info{.pid = pid, .name = stat.substr(open + 1, close - open - 1)};
  std::istringstream fields(stat.substr(close + 1));
  fields >> info.state >> info.parent;
  std::string skipped;
  for (int field = 5; field < 20; ++field) fields >> skipped;
  fields >> info.threads >> skipped >> info.start_ticks;
  return info;
}

std::optional<uid_t> owner_of_process(pid_t pid) {
  struct stat info {};
  if (stat(fmt::format("/proc/{}", pid).c_str(), &info) != 0) return std::nullopt;
  return info.st_uid;
}

std::string variable_of_process(pid_t pid, const std::string& name) {
  std::istringstream environment(read_small_file(fmt::format("/proc/{}/environ", pid)));
  for (std::string entry; std::getline(environment, entry, '\0');) {
    if (entry.starts_with(name + "=")) return entry.substr(name.size() + 1);
  }
  return "";
}

std::vector<ProcessInfo> living_descendants() {
  std::multimap<pid_t, ProcessInfo> by_parent;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    const auto pid = static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
    if (const auto info = pid > 0 ? inspect_process(pid) : std::nullopt)
      by_parent.emplace(info->parent, *info);
  }
  std::vector<ProcessInfo> living;
  for (std::vector<pid_t> parents{getpid()}; !parents.empty();) {
    const auto [first, last] = by_parent.equal_range(parents.back());
    parents.pop_back();
    for (auto child = first; child != last; ++child) {
      parents.push_back(child->second.pid);
      if (!child->second.is_gone()) living.push_back(child->second);
    }
    by_parent.erase(first, last);
  }
  return living;
}

std::vector<ProcessInfo> kill_descendants() {
  auto living = living_descendants();
  for (const auto& process : living) kill(process.pid, SIGKILL);
  return living;
}

}  // namespace mndiag::os
