#include "orchestrator/transport/host_setup.hpp"
#include "results/model/json.hpp"
#include "results/model/wall_clock.hpp"

namespace mndiag::agent {

std::string clock_answer(std::string_view /*question*/) {
  return encode(transport::ClockQuestion::Answer{seconds_since_1970()});
}

}  // namespace mndiag::agent
