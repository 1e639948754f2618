// `mndiag head`, which a caller's SSH login or the service starts, as the caller.
#pragma once

namespace mndiag::serve {

// Set by the service when it has as many callers as it allows, to that number.
inline constexpr const char* service_full_variable = "MNDIAG_SERVICE_FULL";

// Performs one operation for the caller on standard input and output.
int run_head_session();

}  // namespace mndiag::serve
