#pragma once

#include "orchestrator/run/fleet.hpp"
#include "orchestrator/run/request.hpp"
#include "results/model/host_facts.hpp"

namespace mndiag::triage {

// Reads the hosts before, while and after they are loaded. It reserves nothing and loads nothing, so it works
// on busy hosts too.
class HostSampler {
 public:
  // Fills in `hosts`, which have their names, and must outlive this. `on_tick` may throw to end a wait.
  HostSampler(std::vector<HostFacts>& hosts, const run::RunRequest& request, std::function<void()> on_tick);

  void take_first_reading();
  // Must be called often while other work goes on. It neither waits nor throws.
  void keep_in_touch();
  // Starts a reading of these hosts' PCIe speeds, unless one is under way. keep_in_touch() collects it.
  void sample_under_load(const std::vector<HostChoice>& loaded);
  // Waits, if need be, until the counters have had time to move under a running job.
  void take_last_reading();

 private:
  void take_inventories();
  void note_sample(std::size_t host, const transport::FromAgent& message);

  std::vector<HostFacts>& hosts_;
  const run::RunRequest& request_;
  os::EventLoop loop_;
  run::Fleet fleet_;
  os::Clock::time_point first_reading_;
  std::vector<os::Clock::time_point> next_samples_;
};

// Ends the agents, and with them their reservations, so that the next run finds the hosts free.
void dismiss(run::Fleet& fleet);

}  // namespace mndiag::triage
