#include "orchestrator/operations/repair/verification.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "orchestrator/operations/repair/waiting.hpp"
#include "orchestrator/run/diagnose.hpp"
#include "orchestrator/run/head.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/text.hpp"
#include "results/verdicts/lost_gpu.hpp"

namespace mndiag {
namespace {

using Proof = Verification::Outcome;

// NVML and the kernel write a PCI address's domain with different numbers of digits.
bool is_gpu(const DeviceInfo& device, const std::string& name) {
  if (!contains(name, ":")) return std::to_string(device.id) == name;
  const auto significant = [](const std::string& address) {
    return lower_case(address.substr(std::min(address.find_first_not_of("0:"), address.size())));
  };
  return significant(device.pci_bus_id) == significant(name);
}

std::string missing_device(const HostReport& host, const HostFault& fault) {
  for (const auto& gpu : fault.gpus) {
    if (std::ranges::none_of(host.devices,
                             [&](const DeviceReport& device) { return is_gpu(device.info, gpu); }))
      return fmt::format("GPU {} is missing", gpu);
  }
  if (fault.backend == Backend::cuda && std::ssize(host.devices) < fault.device_count)
    return fmt::format("it has {} of its {}", host.devices.size(), count_of(fault.device_count, "GPU"));
  return "";
}

// Empty unless a GPU is missing. One that cannot be read has no address, and may be the one that is looked
// for.
std::optional<Verification> judge_inventory(const HostReport* host, const HostFault& fault,
                                            const Failure& failure) {
  const auto problem = std::ranges::find(failure.problems, fault.host, &Problem::host);
  if (problem == failure.problems.end() || problem->stage != Stage::inventory) return std::nullopt;
  if (host == nullptr || host->devices.empty()) {
    constexpr std::string_view no_permission = "(NVML error 4)";
    if (!fault.needs_gpu_test() || problem->message.ends_with(no_permission)) return std::nullopt;
    return Verification{Proof::driver_is_gone, problem->message};
  }
  const auto is_readable = [](const DeviceReport& device) { return device.info.unreadable.empty(); };
  const std::string missing = missing_device(*host, fault);
  if (missing.empty() || !std::ranges::all_of(host->devices, is_readable)) return std::nullopt;
  return Verification{.outcome = Proof::failed, .reason = missing, .may_be_starting = true};
}

Verification judge_failure(const Report& report, const HostReport* host, const HostFault& fault) {
  const Failure& failure = *report.failure;
  if (host != nullptr) {
    for (const auto& [info, status, suspect, reason] : host->devices) {
      if (means_gpu_is_lost(info.unreadable))
        return {Proof::failed, fmt::format("GPU {} is lost: {}", info.id, info.unreadable)};
    }
  }
  if (report.run.backend == Backend::cuda) {
    if (auto verdict = judge_inventory(host, fault, failure)) return *verdict;
  }
  const bool is_gone = failure.stage == Stage::connection && failure.hosts == std::vector{fault.host};
  return {is_gone ? Proof::host_is_gone : Proof::untested,
          "the diagnostic could not run: " + failure.message};
}

}  // namespace

std::vector<std::string> verification_arguments(const HostFault& fault, const DiagnosticPolicy& policy) {
  std::vector<std::string> hosts{fault.host};
  std::string workload = policy.run;
  if (fault.concerns(FaultSource::fabric)) {
    for (const auto& peer : policy.peers.value_or(std::vector<std::string>{})) {
      if (lower_case(peer) != lower_case(fault.host)) hosts.push_back(peer);
    }
    workload = !policy.fabric_run.empty() ? policy.fabric_run
               : !fault.workload.empty()  ? fault.workload
                                          : "nccl";
  }
  std::vector<std::string> arguments{
      "--hostList", join(hosts, ";"), "--run",
      workload,     "--backend",      std::string(name_of(policy.backend.value_or(fault.backend)))};
  // For the other workloads it is only a deadline.
  if (lower_case(workload) == "mnubergemm" || lower_case(workload) == "nvloom")
    arguments.insert(arguments.end(), {"-p", fmt::format("time_to_run={:.0f}", policy.duration)});
  arguments.insert(arguments.end(), policy.arguments.begin(), policy.arguments.end());
  return arguments;
}

std::string flaw_in_verification(const HostFault& fault, const DiagnosticPolicy& policy,
                                 const RunRequest& request) {
  if (geteuid() == 0 && !root_is_allowed(request))
    return "root may run the diagnostic only with --allow-run-as-root in the policy's diagnostic.arguments";
  if (!request.drills.empty()) return "the policy's diagnostic is a drill";
  if (request.expect.backend == Backend::cpu && fault.needs_gpu_test())
    return "the policy's diagnostic has the cpu back end, which says nothing about a GPU";
  if (fault.concerns(FaultSource::fabric) &&
      (!policy.peers || (!policy.peers->empty() && request.hosts.size() < 2)))
    return "to test a fabric's repair, the policy needs other hosts in diagnostic.peers";
  if (fault.is_slowness && !request.criteria.fail_slow && request.criteria.min_bandwidths.empty() &&
      request.baseline.empty())
    return "to test a slow part's repair, the policy's diagnostic.arguments need --min-bandwidth, --baseline "
           "or --fail-slow";
  return "";
}

Verification judge_verification(const Report& report, HostFault fault, const Expectations& expect) {
  if (expect.backend == Backend::cuda && expect.devices_per_host) {
    fault.device_count =
        std::max(fault.backend == Backend::cuda ? fault.device_count : 0, *expect.devices_per_host);
    fault.backend = Backend::cuda;
  }
  const auto found = std::ranges::find(report.hosts, fault.host, &HostReport::name);
  const HostReport* host = found == report.hosts.end() ? nullptr : &*found;
  if (report.failure) {
    Verification verification = judge_failure(report, host, fault);
    verification.run = report.run.id;
    return verification;
  }
  if (host == nullptr) return {Proof::untested, "the diagnostic left the host out", report.run.id};
  if (const std::string missing = missing_device(*host, fault); !missing.empty())
    return {Proof::failed, missing, report.run.id};
  if (report.status == Status::Pass) return {Proof::passed, "the diagnostic passed", report.run.id};

  const auto error = std::ranges::find_if(report.findings, [&](const Finding& finding) {
    return finding.severity == Severity::error && std::ranges::count(finding.hosts, fault.host) > 0;
  });
  if (host->status == Status::Fail && error != report.findings.end() &&
      error->kind != FindingKind::prerequisite)
    return {Proof::failed, "the diagnostic failed: " + error->message, report.run.id};
  return {Proof::untested,
          "the diagnostic neither passed nor convicted the host" +
              (error == report.findings.end() ? "" : ": " + error->message),
          report.run.id};
}

Verification verify_repair(const RunRequest& request, const HostFault& fault, double patience) {
  static std::mutex peers_in_use;
  std::unique_lock lock(peers_in_use, std::defer_lock);
  if (request.hosts.size() > 1) lock.lock();

  Verification verification;
  await_condition(
      [&] {
        const Report report = diagnose(request, nullptr);
        if (interruption() != 0) throw CannotProceed(interruption_by(interruption()));
        verification = judge_verification(report, fault, request.expect);
        // A host that is starting up lacks its network, its users, its driver or its file systems for a
        // while.
        return !report.failure || report.failure->stage == Stage::usage ||
               report.failure->stage > Stage::executable ||
               (verification.outcome == Proof::failed && !verification.may_be_starting);
      },
      patience, 30);
  return verification;
}

}  // namespace mndiag
