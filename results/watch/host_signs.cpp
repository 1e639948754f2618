#include "results/watch/host_signs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "results/checks/checks.hpp"
#include "results/model/text.hpp"

namespace mndiag::watch {
namespace {

// What the fault table says of it, in an attribution's words.
HostSign sign_of(FaultCode code, std::string rule) {
  const FaultRow& row = row_of(code);
  HostSign sign{
      .domain = row.part == FaultPart::gpu ? attribution::FaultDomain::gpu : attribution::FaultDomain::host,
      .sub_domain = row.part == FaultPart::software ? "system_software" : "hardware",
      .cause = {.rule = std::move(rule), .next_step = std::string(row.next_step), .code = code}};
  sign.cause.prescribe(row.remedy.value_or(Remedy::none));
  return sign;
}

std::optional<Finding> slowdown_of(const DeviceInfo& gpu) {
  for (auto& finding : checks::check_gpu(gpu)) {
    if (finding.kind == FindingKind::slow) return finding;
  }
  return std::nullopt;
}

// As torchrun, which is one of Slurm's tasks and gives its children ranks of their own.
bool launches_ranks(const JobProcess& process, const std::vector<JobProcess>& all) {
  return std::ranges::any_of(all, [&](const JobProcess& other) {
    return other.parent == process.pid && other.rank && other.rank != process.rank;
  });
}

// The first host gives the sign its cause.
void add_to_sign(HostSign& sign, const std::string& host, std::string message,
                 std::optional<std::string> device = {}) {
  if (sign.hosts.empty()) {
    sign.cause.host = host;
    sign.cause.device = std::move(device);
    sign.cause.message = std::move(message);
  }
  if (std::ranges::count(sign.hosts, host) == 0) sign.hosts.push_back(host);
}

std::optional<HostSign> if_some(HostSign sign, bool is_not_all = true) {
  return !sign.hosts.empty() && is_not_all ? std::optional(std::move(sign)) : std::nullopt;
}

}  // namespace

void HostSigns::add(const HostRound& round) {
  asked_ = round.asked;
  for (const auto& report : round.reports) {
    Host& host = hosts_[report.host];
    host.is_lost = report.is_lost;
    if (report.snapshot) update(host, *report.snapshot);
    if (report.snapshot) continue;
    // Nothing is known to last while the host does not answer.
    host.before.reset();
    host.throttled_since.clear();
  }
}

void HostSigns::update(Host& host, HostSnapshot snapshot) const {
  snapshot.logs.clear();
  // An agent that srun started is a task of the job too.
  std::erase_if(snapshot.processes, [](const JobProcess& process) { return process.name == "mndiag"; });
  const bool is_first = !host.latest;
  for (const auto& process : snapshot.processes) {
    if (is_first && !of_one_job_ && process.state == "T") host.stopped_at_first.insert(process.pid);
  }
  for (const auto& gpu : snapshot.gpus) {
    if (is_first && gpu.is_lost()) host.lost_at_first.insert(gpu.id);
    if (slowdown_of(gpu) && is_the_jobs(snapshot, gpu)) {
      host.throttled_since.emplace(gpu.id, asked_);
    } else {
      host.throttled_since.erase(gpu.id);
    }
  }
  host.before = std::exchange(host.latest, std::move(snapshot));
}

bool HostSigns::is_the_jobs(const HostSnapshot& snapshot, const DeviceInfo& gpu) const {
  return std::ranges::any_of(gpu.processes, [&](const GpuProcess& user) {
    return !of_one_job_ || std::ranges::count(snapshot.processes, user.pid, &JobProcess::pid) > 0;
  });
}

std::string HostSigns::host_of(const LineOrigin& origin) const {
  const auto number = origin.task ? origin.task : origin.rank;
  if (!origin.host.empty() || !number) return origin.host;
  std::set<std::string> launchers;
  std::set<std::string> ranks;
  for (const auto& [name, host] : hosts_) {
    if (!host.latest) continue;
    for (const auto& process : host.latest->processes) {
      if (process.rank == number)
        (launches_ranks(process, host.latest->processes) ? launchers : ranks).insert(name);
    }
  }
  const auto& found = origin.task && !launchers.empty() ? launchers : ranks;
  return found.size() == 1 ? *found.begin() : "";
}

std::vector<const JobProcess*> HostSigns::staying_in(const Host& host, std::string_view state) {
  std::vector<const JobProcess*> found;
  if (!host.before) return found;
  for (const auto& process : host.latest->processes) {
    const auto was = std::ranges::find(host.before->processes, process.pid, &JobProcess::pid);
    if (process.rank && process.state == state && was != host.before->processes.end() &&
        was->state == state && !host.stopped_at_first.contains(process.pid)) {
      found.push_back(&process);
    }
  }
  return found;
}

std::optional<HostSign> HostSigns::stopped() const {
  HostSign sign = sign_of(FaultCode::process_stopped, "stopped-process");
  for (const auto& [name, host] : hosts_) {
    for (const auto* process : staying_in(host, "T")) {
      add_to_sign(sign, name,
                  fmt::format("rank {} on {} is stopped ({}, pid {})", *process->rank, name,
                              printable(process->name), process->pid));
      if (std::ranges::count(sign.ranks, *process->rank) == 0) sign.ranks.push_back(*process->rank);
    }
  }
  // Stopped all over, it was somebody's intention.
  const bool is_minority = 2 * sign.hosts.size() <= hosts_.size();
  return if_some(std::move(sign), is_minority);
}

std::optional<HostSign> HostSigns::lost_gpu() const {
  HostSign sign = sign_of(FaultCode::gpu_lost, "gpu-lost");
  for (const auto& [name, host] : hosts_) {
    if (!host.before) continue;
    for (const auto& gpu : host.latest->gpus) {
      const auto is_same_and_lost = [&](const DeviceInfo& was) { return was.id == gpu.id && was.is_lost(); };
      if (gpu.is_lost() && !host.lost_at_first.contains(gpu.id) &&
          std::ranges::any_of(host.before->gpus, is_same_and_lost))
        add_to_sign(sign, name, fmt::format("the driver on {} has lost GPU {}", name, gpu.id),
                    fmt::format("GPU {}", gpu.id));
    }
  }
  return if_some(std::move(sign));
}

std::optional<HostSign> HostSigns::stuck() const {
  auto sign = lost_gpu();
  return sign ? sign : stopped();
}

std::optional<HostSign> HostSigns::unreachable() const {
  HostSign sign = sign_of(FaultCode::unreachable, "host-unreachable");
  std::size_t answering = 0;
  for (const auto& [name, host] : hosts_) {
    if (host.is_lost)
      add_to_sign(sign, name, fmt::format("{} no longer answers, while the other hosts do", name));
    answering += host.before ? 1 : 0;
  }
  const bool is_minority = sign.hosts.size() <= answering;
  return if_some(std::move(sign), is_minority);
}

std::optional<HostSign> HostSigns::throttled(double seconds) const {
  HostSign sign;
  int surplus = 0;  // Of the GPUs at full speed over the others.
  for (const auto& [name, host] : hosts_) {
    if (!host.latest) continue;
    for (const auto& gpu : host.latest->gpus) {
      if (!is_the_jobs(*host.latest, gpu)) continue;
      const auto since = host.throttled_since.find(gpu.id);
      surplus += since == host.throttled_since.end() ? 1 : -1;
      if (since == host.throttled_since.end() || asked_ - since->second < seconds) continue;
      if (sign.hosts.empty()) sign = sign_of(slowdown_of(gpu).value().code, "gpu-slowdown");
      std::vector<std::string> reasons;
      for (const Slowdown reason : gpu.slowdowns) reasons.emplace_back(name_of(reason));
      add_to_sign(
          sign, name,
          fmt::format("the clocks of GPU {} on {} are held down ({})", gpu.id, name, join(reasons, ", ")),
          fmt::format("GPU {}", gpu.id));
    }
  }
  return if_some(std::move(sign), surplus >= 0);
}

std::vector<std::string> HostSigns::blocked() const {
  std::vector<std::string> names;
  for (const auto& [name, host] : hosts_) {
    if (!staying_in(host, "D").empty()) names.push_back(name);
  }
  return 2 * names.size() <= hosts_.size() ? names : std::vector<std::string>{};
}

}  // namespace mndiag::watch
