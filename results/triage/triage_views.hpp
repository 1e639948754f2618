#pragma once

#include "results/model/json.hpp"
#include "results/rendering/columns.hpp"
#include "results/triage/triage_result.hpp"

namespace mndiag::triage {

// mndiag-triage(1) describes it.
Json triage_document(const TriageResult& result);

// For a person: the verdict, the layers, and what to do next.
std::string triage_text(const TriageResult& result, const rendering::Style& style);

// The same with the times, the changes and the rollback criteria, for someone who was not there.
std::string handover_text(const TriageResult& result);

// A host's GPUs and ports with their PCIe links, and the distances between them.
std::string topology_text(const HostFacts& host);

}  // namespace mndiag::triage
