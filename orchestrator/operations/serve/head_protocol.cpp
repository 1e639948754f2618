#include "orchestrator/operations/serve/head_protocol.hpp"

#include "results/model/json.hpp"

namespace mndiag::serve {

std::string encode_to_head(const ToHead& message) { return encode(message); }
std::string encode_from_head(const FromHead& message) { return encode(message); }
ToHead decode_to_head(std::string_view line) { return decode<ToHead>(line); }
FromHead decode_from_head(std::string_view line) { return decode<FromHead>(line); }

}  // namespace mndiag::serve
