#include "orchestrator/agent/snapshot/ras_client.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <set>

#include "orchestrator/system/process_tree.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {
namespace {

std::uint16_t ras_port_of(pid_t pid) {
  constexpr int usual_port = 28028;
  const std::string address = os::variable_of_process(pid, "NCCL_RAS_ADDR");
  return static_cast<std::uint16_t>(
      parse_integer(address.substr(address.rfind(':') + 1)).value_or(usual_port));
}

// Whether there are such listeners, and all are among `own`. `table` is tcp or tcp6.
bool only_they_listen(const std::set<std::string>& own, std::uint16_t port, const char* table) {
  constexpr std::size_t inode_column = 9;
  std::ifstream rows(fmt::format("/proc/net/{}", table));
  bool listens = false;
  for (std::string row; std::getline(rows, row);) {
    const auto cells = words(row);
    if (cells.size() <= inode_column || cells[3] != "0A" || !cells[1].ends_with(fmt::format(":{:04X}", port)))
      continue;
    if (!own.contains(fmt::format("socket:[{}]", cells[inode_column]))) return false;
    listens = true;
  }
  return listens;
}

os::Descriptor connect_to_ras(const std::vector<pid_t>& processes) {
  std::set<std::string> own;
  for (const pid_t pid : processes) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/fd", pid), error), end;
         !error && entry != end; entry.increment(error)) {
      std::error_code closed;
      own.insert(read_symlink(entry->path(), closed));
    }
  }
  const std::uint16_t port = ras_port_of(processes.front());
  const auto connected = [](const auto& address, int family) {
    os::Descriptor link(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (connect(link.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) link.close();
    return link;
  };
  if (only_they_listen(own, port, "tcp"))
    return connected(sockaddr_in{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}, AF_INET);
  if (only_they_listen(own, port, "tcp6"))
    return connected(sockaddr_in6{AF_INET6, htons(port), 0, in6addr_loopback}, AF_INET6);
  return {};
}

// Empty if the answer does not come whole.
std::string ask(const std::vector<pid_t>& processes, const std::string& setting,
                os::Clock::time_point deadline) {
  constexpr std::size_t longest_report = std::size_t{1} << 20U;
  // RAS waits that many seconds for a process that does not answer, and closes the connection at the end.
  const std::string request = setting + "TIMEOUT 3\nVERBOSE STATUS\n";
  const os::Descriptor link = connect_to_ras(processes);
  if (!link || send(link.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0) return "";
  std::string report;
  std::array<char, 1U << 14U> block{};
  while (report.size() < longest_report) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - os::Clock::now()).count();
    pollfd waiting{link.get(), POLLIN, 0};
    const ssize_t size = left > 0 && poll(&waiting, 1, static_cast<int>(left)) > 0
                             ? read(link.get(), block.data(), block.size())
                             : -1;
    if (size == 0) return report;
    if (size < 0) break;
    report.append(block.data(), size);
  }
  return "";  // Part of a report may leave out the ranks that matter.
}

}  // namespace

std::string ras_report_of(const std::vector<pid_t>& processes, os::Clock::time_point deadline) {
  if (processes.empty()) return "";
  // JSON lists every rank, which a large job's answer has no room for. Before NCCL 2.28 the text comes
  // anyway.
  const std::string report = ask(processes, "SET FORMAT json\n", deadline);
  if (report.empty()) return ask(processes, "", deadline);
  const std::size_t json = report.find("\n{");
  return json == std::string::npos ? report : report.substr(json + 1);
}

}  // namespace mndiag::agent
