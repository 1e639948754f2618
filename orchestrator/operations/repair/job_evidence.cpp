#include <fmt/format.h>

#include "orchestrator/operations/repair/evidence_readers.hpp"
#include "results/attribution/attribution.hpp"
#include "results/model/text.hpp"

namespace mndiag {
namespace {

std::string objection_to_attribution(const Attribution& attribution) {
  switch (attribution.domain) {
    case FaultDomain::ambiguous:
    case FaultDomain::unattributed: return fmt::format("the cause is {}", name_of(attribution.domain));
    case FaultDomain::application: return "the cause lies with the application";
    case FaultDomain::scheduler: return "the scheduler or a person ended the job";
    case FaultDomain::none: return "no fault was found";
    default: break;
  }
  if (attribution.sub_domain == "application") return "the cause lies with the application";
  if (attribution.outcome == JobOutcome::completed) return "the job completed";
  if (attribution.root_cause && contains(attribution.root_cause->detail.value_or(""), "injected"))
    return "the error was injected, as in a drill";
  return attribution.root_cause && !attribution.nodes.empty() ? "" : "no host is responsible";
}

FaultSource source_of(FaultDomain domain) {
  if (domain == FaultDomain::gpu) return FaultSource::gpu;
  return domain == FaultDomain::nvlink || domain == FaultDomain::network ? FaultSource::fabric
                                                                         : FaultSource::host;
}

void name_device(HostFault& fault, const Attribution& attribution) {
  const RootCause& cause = *attribution.root_cause;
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
  const bool is_gpu = contains(device, ":") && (attribution.domain == FaultDomain::gpu || cause.xid) &&
                      !contains(lower_case(cause.rule), "sxid");
  if (is_gpu) fault.gpus = {contains(device, ".") ? device : device + ".0"};
  if (!is_gpu) fault.device = device;
}

RepairEvidence evidence_of_job(const Attribution& attribution) {
  const RootCause cause = attribution.root_cause.value_or(RootCause{});
  const auto time = time_in_document(cause.time.value_or(attribution.attempt.ended.value_or("")));
  const auto remedy = remedy_named(cause.action);
  if (!remedy) throw MalformedData(fmt::format("the action {} is unknown", quote(cause.action)));
  const HostFault common{
      .evidence = fmt::format(
          "job {} {}", cause.rule,
          time ? fmt::format("{:.0f}", *time) : attribution.attempt.job_id.value_or("") + cause.message),
      .time = time,
      .message = cause.message.empty() ? attribution.summary : cause.message,
      .refusal = objection_to_attribution(attribution),
      .kinds = {{source_of(attribution.domain), cause.xid}},
      .remedy = *remedy,
      .may_be_software = attribution.sub_domain != "hardware",
      .service = cause.service.value_or("")};

  RepairEvidence evidence{.hosts = attribution.attempt.hosts.size()};
  for (const auto& host : attribution.nodes) {
    HostFault& fault = evidence.faults.emplace_back(common);
    fault.host = host;
    if (fault.refusal.empty()) name_device(fault, attribution);
  }
  for (const auto& host : attribution.suspects) {
    HostFault& fault = evidence.faults.emplace_back(common);
    fault.host = host;
    if (fault.refusal.empty()) fault.refusal = "it is only a suspect";
  }
  if (evidence.faults.empty() && attribution.domain != FaultDomain::none) evidence.faults.push_back(common);
  return evidence;
}

Attribution attribution_in(const Json& json) {
  Attribution attribution;
  read_json_value(json, attribution);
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

}  // namespace mndiag
