#pragma once

#include "orchestrator/run/request.hpp"

namespace mndiag::run {

// Enters a finished run in the history. If that cannot be done, the report gets a notice.
void enter_in_history(const RunRequest& request, Report& report);

// The notice for a history that cannot be used.
std::string history_notice(const CannotProceed& error);

}  // namespace mndiag::run
