#pragma once

#include <fmt/format.h>

#include <fstream>

#include "orchestrator/agent/snapshot/log_entry.hpp"
#include "results/model/text.hpp"
#include "tests/cluster/slurm_cluster.hpp"
#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {

inline const std::string lost_gpu_message =
    "NVRM: Xid (PCI:0000:3b:00): 79, pid=7, GPU has fallen off the bus.";

// What the healthy peer of a broken host prints.
inline const std::string peer_output =
    "node01:41:42 [0] misc/socket.cc:49 NCCL WARN socketProgress: Connection closed by remote peer "
    "10.77.0.2<4711>\n"
    "srun: error: node01: task 0: Exited with exit code 1\n";

inline void append(const std::filesystem::path& path, const std::string& text) {
  create_directories(path.parent_path());
  std::ofstream(path, std::ios::app) << text;
}

inline std::string kernel_line(double time, const std::string& message) {
  return fmt::format("{} somehost kernel: {}\n", agent::local_stamp(time), message);
}

// A cluster whose hosts each have their logs where the test can write them.
class WithHostLogs : public OnSlurm {
 protected:
  void start_logging_hosts(int count) {
    start_hosts(count);
    for (int number = 1; number <= count; ++number) {
      const std::string host = fmt::format("node{:02}", number);
      append(kernel_log(host), "");
      on(host, fmt::format("rm -r /run/host; ln -s {}/{} /run/host", state_on_hosts, host));
    }
  }

  [[nodiscard]] std::filesystem::path kernel_log(const std::string& host) const {
    return state() / host / "var/log/kern.log";
  }
  void log_on(const std::string& host, const std::string& message, double seconds_ago = 0) const {
    append(kernel_log(host), kernel_line(agent::wall_time() - seconds_ago, message));
  }

  Result attribute(const Arguments& arguments) { return mndiag(with({"attribute", "--json"}, arguments)); }
};

}  // namespace mndiag::test
