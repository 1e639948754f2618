#pragma once

#include "orchestrator/operations/serve/head_address.hpp"
#include "orchestrator/run/request.hpp"

namespace mndiag::serve {

// Has a remote head perform an operation, from JSON to JSON, and passes interruptions on to it. Throws what
// the operation threw, or the failure to reach the head.
std::string call_head(const HeadAddress& head, std::string_view operation, std::string request,
                      const run::OnProgress& on_progress);

}  // namespace mndiag::serve
