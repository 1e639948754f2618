#include <fmt/format.h>

#include <future>
#include <thread>

#include "orchestrator/agent/snapshot/host_logs.hpp"
#include "orchestrator/agent/snapshot/host_state.hpp"
#include "orchestrator/agent/snapshot/log_entry.hpp"
#include "orchestrator/agent/survey.hpp"
#include "orchestrator/agent/sysfs.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "results/logs/stamp.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {
namespace {

// A broken GPU blocks its driver's callers, and a process that is stuck in the kernel blocks its readers.
template <class Work>
auto start_detached(bool wanted, Work work) -> std::future<decltype(work())> {
  if (!wanted) return {};
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

// In the manner of `grep -r .`, with each value after its file's name.
std::string rdma_port_listing(const std::filesystem::path& root) {
  const std::filesystem::path sysfs = root == "/" ? sysfs_root() : root / "sys";
  std::string listing;
  for (const auto& port : read_rdma_ports(sysfs)) {
    const std::string folder = fmt::format("class/infiniband/{}/ports/{}", port.adapter, port.number);
    for (const char* file : {"state", "phys_state", "rate", "link_layer"})
      listing +=
          fmt::format("/sys/{}/{}:{}\n", folder, file, printable(os::read_small_file(sysfs / folder / file)));
    for (const auto& [name, value] : port.counters)
      listing += fmt::format("/sys/{}/counters/{}:{}\n", folder, name, value);
  }
  return listing;
}

std::vector<HostLog> counter_listings(const std::filesystem::path& root) {
  std::vector<HostLog> listings{{"ports", rdma_port_listing(root)},
                                {"imex-channels", imex_channel_listing(root)}};
  std::erase_if(listings, [](const HostLog& listing) { return listing.text.empty(); });
  return listings;
}

HostSnapshot take_snapshot(const std::filesystem::path& root, const SnapshotQuestion& question) {
  const auto deadline = os::from_now(os::Seconds(question.seconds));
  const double now = wall_time();
  HostSnapshot snapshot{.hostname = os::host_name(),
                        .now = now,
                        .booted = boot_time(),
                        .utc_offset = local_utc_offset(now),
                        .addresses = own_addresses()};
  auto processes =
      start_detached(question.processes, [job = question.slurm_job] { return job_processes(job); });
  auto gpus = start_detached(question.gpus, present_gpus);
  auto counters = start_detached(question.counters, [root] { return counter_listings(root); });
  if (question.logs) read_host_logs(root, question, deadline, snapshot);

  const auto await = [&](auto& part, auto& into, const char* what) {
    if (!part.valid()) return;
    if (part.wait_until(deadline) != std::future_status::ready)
      return snapshot.gaps.push_back(fmt::format("{} could not be read within {} s", what, question.seconds));
    try {
      for (auto& item : part.get()) into.push_back(std::move(item));
    } catch (const std::exception& error) {
      snapshot.gaps.push_back(fmt::format("{} could not be read: {}", what, error.what()));
    }
  };
  await(processes, snapshot.processes, "the processes");
  await(gpus, snapshot.gpus, "the GPUs");
  await(counters, snapshot.logs, "the ports");
  return snapshot;
}

}  // namespace

std::string snapshot_answer(std::string_view question) {
  const std::string root = os::environment_variable("MNDIAG_HOST_ROOT");
  return encode(take_snapshot(root.empty() ? "/" : root, decode<SnapshotQuestion>(question)));
}

}  // namespace mndiag::agent
