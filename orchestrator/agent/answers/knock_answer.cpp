#include "orchestrator/transport/knocks.hpp"
#include "results/model/json.hpp"

namespace mndiag::agent {

std::string knock_answer(std::string_view question) {
  return encode(transport::knock(decode<transport::KnockQuestion>(question)));
}

}  // namespace mndiag::agent
