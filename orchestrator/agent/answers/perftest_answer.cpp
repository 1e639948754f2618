// Unlike the other answers, this one loads the host. It is asked only of hosts that are reserved.
#include <sched.h>

#include <thread>

#include "orchestrator/agent/answers/local_time.hpp"
#include "orchestrator/agent/survey.hpp"
#include "orchestrator/system/machine.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"
#include "results/triage/perftest.hpp"

namespace mndiag::agent {
namespace {

// Memory comes from the NUMA node of the processor that first touches it. A far one would make a rail look
// slow.
void move_near_adapter(const std::string& adapter) {
  const std::string list =
      os::read_small_file(sysfs_root() / "class/infiniband" / adapter / "device/local_cpulist");
  cpu_set_t near{};
  for (const auto range : words(list, ",")) {
    const auto ends = split(range, '-');
    const auto last = std::min<std::int64_t>(parse_integer(ends.back()).value_or(-1), CPU_SETSIZE - 1);
    for (auto cpu = parse_integer(ends.front()).value_or(CPU_SETSIZE); cpu <= last; ++cpu)
      CPU_SET(cpu, &near);
  }
  if (CPU_COUNT(&near) > 0) sched_setaffinity(0, sizeof near, &near);  // If none is allowed, any will do.
}

}  // namespace

std::string perftest_answer(std::string_view question) {
  constexpr std::size_t most_output = std::size_t{32} << 10U;
  const auto end = decode<triage::PerftestQuestion>(question);
  os::Command command{.arguments = triage::perftest_arguments(end)};
  command.arguments.insert(command.arguments.begin(), "ib_write_bw");
  move_near_adapter(end.adapter);

  const auto deadline = os::from_now(os::Seconds(triage::perftest_limit_seconds));
  const auto last_attempt = os::from_now(os::Seconds(triage::perftest_limit_seconds) / 2);
  while (true) {
    triage::PerftestRun run{.command = shell_command(command.arguments), .started = local_time_text()};
    const os::Captured captured = os::run_and_capture(command, deadline - os::Clock::now());
    run.output = captured.output.substr(0, most_output);
    run.timed_out = !captured.status;
    if (end.server.empty() || !triage::found_no_server(run.output) || os::Clock::now() > last_attempt)
      return encode(run);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

}  // namespace mndiag::agent
