#include "orchestrator/transport/protocol.hpp"

#include <fmt/format.h>

#include "results/model/json.hpp"

namespace mndiag::transport {

std::string encode_to_agent(const ToAgent& message) { return encode(message); }
std::string encode_from_agent(const FromAgent& message) { return encode(message); }
ToAgent decode_to_agent(std::string_view line) { return decode<ToAgent>(line); }
FromAgent decode_from_agent(std::string_view line) { return decode<FromAgent>(line); }

std::string rank_socket_name(std::string_view run_id) { return fmt::format("mndiag/ranks/{}", run_id); }

std::string workload_program(Backend backend) {
  return fmt::format("libexec/mndiag/mndiag-workload-{}", name_of(backend));
}

}  // namespace mndiag::transport
