#include "results/attribution/rendering.hpp"

#include <fmt/format.h>

#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag::attribution {
namespace {

std::string titled(std::string_view title, const std::vector<rendering::Row>& rows,
                   const rendering::Style& style) {
  return rows.empty() ? "" : fmt::format("\n{}\n{}", title, rendering::columns(rows, style, 2));
}

std::string whereabouts(const RootCause& cause) {
  std::vector<std::string> parts;
  for (const auto& part : {cause.host, cause.device, cause.time}) {
    if (part) parts.push_back(*part);
  }
  return join(parts, ", ");
}

std::vector<rendering::Row> verdict_rows(const Attribution& result) {
  std::vector<rendering::Row> rows;
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) rows.push_back({name, value});
  };
  const std::string domain(name_of(result.domain));
  const std::string sub_domain = result.sub_domain.value_or(domain);
  add("Job", result.attempt.job_id.value_or(""));
  add("Outcome", std::string(name_of(result.outcome)));
  add("Domain", sub_domain == domain ? domain : fmt::format("{} ({})", domain, sub_domain));
  // A host is not responsible for what a job does on it.
  add(result.sub_domain == "application" ? "Happened on" : "Responsible", fold_host_names(result.nodes));
  add("Ranks", fold_device_ids(result.ranks));
  add("Suspects", fold_host_names(result.suspects));
  if (const auto& cause = result.root_cause) {
    add("Device", cause->device.value_or(""));
    add("Time", cause->time.value_or(""));
    add("Repair", cause->remedy == Remedy::none
                      ? ""
                      : std::string(name_of(cause->remedy)) + (cause->service ? " " + *cause->service : ""));
    add("Next step", cause->next_step);
  }
  if (result.domain == FaultDomain::unattributed)
    add("Next step", result.evidence_status == EvidenceStatus::complete
                         ? "Test the job's hosts with 'mndiag qualify', and rerun with NCCL_DEBUG=INFO and "
                           "PyTorch's Flight Recorder."
                         : "Add the kernel logs of the job's hosts, and any Flight Recorder dumps.");
  // That all that was given could be read says nothing of whether it was enough.
  if (result.evidence_status != EvidenceStatus::complete)
    add("Evidence", std::string(name_of(result.evidence_status)));
  return rows;
}

// A cited line is not wrapped, so that it can be searched for.
std::string cited_lines(const std::vector<CitedLine>& evidence) {
  constexpr std::size_t most_shown = 12;
  std::string text = evidence.empty() ? "" : "\nCited lines\n";
  for (std::size_t i = 0; i < std::min(evidence.size(), most_shown); ++i) {
    text += printable(fmt::format("  {}:{} ({})", evidence[i].file, evidence[i].line, evidence[i].role)) +
            "\n    " + printable(evidence[i].text) + "\n";
  }
  if (evidence.size() > most_shown)
    text += fmt::format("  and {} more, which --json gives\n", evidence.size() - most_shown);
  return text;
}

std::string on_hosts(const std::vector<std::string>& hosts) {
  return hosts.empty() ? "" : " on " + fold_host_names(hosts);
}

std::string chain_text(const std::vector<ChainLink>& chain) {
  std::string text = chain.empty() ? "" : "\nChain\n";
  for (const auto& link : chain) {
    text += std::string(2 + 2 * static_cast<std::size_t>(link.depth), ' ') +
            printable(fmt::format("{}{}{} ({}:{}){}", link.depth == 0 ? "" : "-> ", link.message,
                                  on_hosts(link.hosts), link.file, link.line,
                                  link.reason.empty() ? "" : ": " + link.reason)) +
            "\n";
  }
  return text;
}

}  // namespace

Json attribution_json(const Attribution& attribution, bool explain) {
  Json json = to_json_value(attribution);
  if (!explain) json.erase("rules_fired");
  if (!explain) json.erase("chain");
  return json;
}

std::string attribution_text(const Attribution& attribution, const rendering::Style& style, bool explain) {
  std::vector<rendering::Row> candidates;
  for (const auto& cause : attribution.candidates) candidates.push_back({whereabouts(cause), cause.message});
  std::vector<rendering::Row> symptoms;
  for (const auto& symptom : attribution.symptoms)
    symptoms.push_back({count_of(symptom.count, "line"), symptom.message + on_hosts(symptom.hosts)});
  std::vector<rendering::Row> unreadable;
  for (const auto& source : attribution.unreadable)
    unreadable.push_back({source.file + ": " + source.reason});
  std::vector<rendering::Row> notices;
  for (const auto& notice : attribution.notices) notices.push_back({notice});
  std::vector<rendering::Row> fired;
  for (const auto& rule : explain ? attribution.rules_fired : std::vector<FiredRule>{}) {
    fired.push_back({rule.verdict, rule.rule,
                     fmt::format("{}{}, from {}:{}{}", count_of(rule.count, "line"), on_hosts(rule.hosts),
                                 rule.file, rule.line, rule.reason.empty() ? "" : "; " + rule.reason)});
  }
  return rendering::paragraph("", attribution.summary, style) + "\n" +
         rendering::columns(verdict_rows(attribution), style) + titled("Causes that fit", candidates, style) +
         titled("Symptoms", symptoms, style) + cited_lines(attribution.evidence) +
         titled("Could not be read", unreadable, style) + titled("Notices", notices, style) +
         (explain ? chain_text(attribution.chain) : "") + titled("Rules that fired", fired, style);
}

}  // namespace mndiag::attribution
