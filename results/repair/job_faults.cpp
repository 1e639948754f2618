#include <fmt/format.h>

#include "results/attribution/attribution.hpp"
#include "results/model/text.hpp"
#include "results/repair/fault_readers.hpp"

namespace mndiag::repair {
namespace {

std::string objection_to_attribution(const attribution::Attribution& attribution) {
  switch (attribution.domain) {
    case attribution::FaultDomain::ambiguous:
    case attribution::FaultDomain::unattributed:
      return fmt::format("the cause is {}", name_of(attribution.domain));
    case attribution::FaultDomain::application: return "the cause lies with the application";
    case attribution::FaultDomain::scheduler: return "the scheduler or a person ended the job";
    case attribution::FaultDomain::none: return "no fault was found";
    default: break;
  }
  if (attribution.sub_domain == "application") return "the cause lies with the application";
  if (attribution.outcome == attribution::JobOutcome::completed) return "the job completed";
  if (attribution.root_cause && attribution.root_cause->injected)
    return "the error was injected, as in a drill";
  return attribution.root_cause && !attribution.nodes.empty() ? "" : "no host is responsible";
}

FaultSource source_of_domain(attribution::FaultDomain domain) {
  if (domain == attribution::FaultDomain::gpu) return FaultSource::gpu;
  return domain == attribution::FaultDomain::nvlink || domain == attribution::FaultDomain::network
             ? FaultSource::fabric
             : FaultSource::host;
}

void name_device(HostFault& fault, const attribution::Attribution& attribution) {
  const attribution::RootCause& cause = *attribution.root_cause;
  if (!cause.device || (cause.host && *cause.host != fault.host) ||
      (!cause.host && attribution.nodes.size() > 1))
    return;
  const std::string& device = *cause.device;
  if (device.starts_with("GPU ")) {
    // A job's own logs count the GPUs as CUDA shows them to it, so only watch's numbers are the host's.
    if (cause.rule == "gpu-lost") fault.gpus = {device.substr(4)};
    return;
  }
  // The driver's Xid lines leave out the function, which nvidia-smi wants.
  const bool is_gpu = contains(device, ":") &&
                      (attribution.domain == attribution::FaultDomain::gpu || cause.xid) &&
                      !contains(lower_case(cause.rule), "sxid");
  if (is_gpu) fault.gpus = {contains(device, ".") ? device : device + ".0"};
  if (!is_gpu) fault.device = device;
}

RepairEvidence evidence_of_job(const attribution::Attribution& attribution) {
  const attribution::RootCause cause = attribution.root_cause.value_or(attribution::RootCause{});
  const auto time = time_in_document(cause.time.value_or(attribution.attempt.ended.value_or("")));
  if (needs_a_person(cause.action))
    throw MalformedData(fmt::format("{} is not an action", name_of(cause.action)));
  const HostFault common{
      .evidence = fmt::format(
          "job {} {}", cause.rule,
          time ? fmt::format("{:.0f}", *time) : attribution.attempt.job_id.value_or("") + cause.message),
      .time = time,
      .message = cause.message.empty() ? attribution.summary : cause.message,
      .refusal = objection_to_attribution(attribution),
      .kinds = {{source_of_domain(attribution.domain), cause.xid, cause.code}},
      .remedy = cause.remedy == Remedy::inspect ? cause.remedy : cause.action,
      .may_be_software = attribution.sub_domain != "hardware",
      .service = cause.service.value_or("")};

  RepairEvidence evidence{.hosts = attribution.attempt.hosts.size()};
  for (const auto& host : attribution.nodes) {
    HostFault& fault = evidence.faults.emplace_back(common);
    fault.host = host;
    if (cause.remedy == Remedy::inspect) fault.leave_to_a_person(cause.next_step);
    if (fault.refusal.empty()) name_device(fault, attribution);
  }
  for (const auto& host : attribution.suspects) {
    HostFault& fault = evidence.faults.emplace_back(common);
    fault.host = host;
    if (fault.refusal.empty()) fault.refusal = "it is only a suspect";
  }
  if (evidence.faults.empty() && attribution.domain != attribution::FaultDomain::none)
    evidence.faults.push_back(common);
  return evidence;
}

attribution::Attribution attribution_in(const Json& json) {
  attribution::Attribution attribution;
  read_json_value(json, attribution);
  // The first release, which gave no code, said this only in words.
  if (auto& cause = attribution.root_cause; cause && !cause->code)
    cause->injected = contains(cause->detail.value_or(""), "injected");
  return attribution;
}

}  // namespace

RepairEvidence evidence_of_attribution(const Json& document) {
  return evidence_of_job(attribution_in(document));
}

RepairEvidence evidence_of_event(const Json& event) {
  RepairEvidence evidence;
  const std::string kind = event.at("event");
  if (const Json attribution = event.value("attribution", Json()); !attribution.is_null())
    evidence = evidence_of_job(attribution_in(attribution));
  if (!evidence.faults.empty()) return evidence;
  for (const auto& host : event.value("nodes", Json::array()))
    evidence.faults.push_back(
        {.host = host, .message = kind, .refusal = "no cause is known, so it is only a suspect"});
  return evidence;
}

}  // namespace mndiag::repair
