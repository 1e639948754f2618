#pragma once

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "results/watch/attempt_monitor.hpp"

namespace mndiag {

// A job on a clock of its own, with rank N on host nodeN, and the events that a monitor makes of it.
class ReplayedJob {
 public:
  explicit ReplayedJob(watch::MonitorSettings settings = {}, const std::string& slurm_job = "")
      : monitor(0, std::move(settings),
                {.hosts = {"node0", "node1", "node2", "node3"}, .job_id = slurm_job}) {}

  void say(const std::string& line) { monitor.add_logs(now, {{"job.log", line + "\n"}}); }

  // The monitor is consulted twice a second at first, and then ever less often.
  void wait(double seconds) {
    const double start = now;
    while (now < start + seconds) {
      now = std::min(start + seconds, now + std::max(0.5, (now - start) / 16));
      if (hosts) monitor.add_hosts({now, *hosts});
      if (auto event = monitor.check(now)) {
        events.push_back(std::move(*event));
        times.push_back(now);
      }
    }
  }

  // Only the first rank logs.
  void steps(int count, double seconds = 1) {
    for (int i = 0; i < count; ++i) {
      wait(seconds);
      say(fmt::format("step {} loss 2.5", ++step));
    }
  }

  // From now on the agents answer, and each host runs its rank.
  void show_hosts() {
    hosts.emplace();
    for (int rank = 0; rank < 4; ++rank) {
      hosts->push_back(
          {fmt::format("node{}", rank),
           HostSnapshot{.processes = {{.pid = 100, .name = "python", .state = "R", .rank = rank}},
                        .gpus = {{.processes = {{.pid = 100}}}}}});
    }
  }
  HostSnapshot& host(int number) { return *hosts->at(number).snapshot; }

  // As "hang node2", for each.
  [[nodiscard]] std::vector<std::string> told() const {
    std::vector<std::string> lines;
    for (const auto& event : events)
      lines.push_back(fmt::format("{}{}{}", name_of(event.event), event.nodes.empty() ? "" : " ",
                                  fmt::join(event.nodes, ",")));
    return lines;
  }

  watch::AttemptMonitor monitor;
  double now = 0;
  int step = 0;
  std::optional<std::vector<watch::PolledHost>> hosts;
  std::vector<watch::WatchEvent> events;
  std::vector<double> times;
};

inline const std::string bus_fault =
    "NVRM: Xid (PCI:0000:3b:00): 79, pid=100, name=python, GPU has fallen off the bus.";
inline const std::string python_error =
    "Traceback (most recent call last):\n  File \"train.py\", line 9, in <module>\nKeyError: 'labels'";

}  // namespace mndiag
