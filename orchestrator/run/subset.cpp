#include "orchestrator/run/subset.hpp"

#include <algorithm>
#include <thread>

#include "orchestrator/run/diagnose.hpp"

namespace mndiag::run {

RunRequest subset_request(RunRequest whole, std::vector<HostChoice> hosts, const std::string& part_of,
                          const std::string& id) {
  whole.hosts = std::move(hosts);
  whole.labels[part_of] = id;
  whole.is_subgroup = true;
  whole.notices.clear();
  std::erase_if(whole.drills, [&](const Drill& drill) {
    return std::ranges::count(whole.hosts, drill.host, &HostChoice::name) == 0;
  });
  return whole;
}

void RunPool::start(RunRequest request) {
  running_.emplace_back(started_++, std::async(std::launch::async, [request = std::move(request)] {
                          return diagnose(request, nullptr);
                        }));
}

RunPool::Ended RunPool::next(const std::function<void()>& tick) {
  const auto has_ended = [](const auto& run) {
    return run.second.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    tick();
    const auto found = std::ranges::find_if(running_, has_ended);
    if (found == running_.end()) continue;
    auto [number, report] = std::move(*found);
    running_.erase(found);
    return {number, report.get()};
  }
}

}  // namespace mndiag::run
