#pragma once

#include <string>

#include "results/attribution/attribution.hpp"
#include "results/model/json.hpp"
#include "results/rendering/columns.hpp"

namespace mndiag::attribution {

// The members of the document, to follow its header. `rules_fired` is among them only with `explain`.
// read_json_value reads them back.
Json attribution_json(const Attribution& attribution, bool explain = false);

std::string attribution_text(const Attribution& attribution, const rendering::Style& style,
                             bool explain = false);

}  // namespace mndiag::attribution
