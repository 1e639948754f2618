#include "results/watch/event.hpp"

#include "results/attribution/rendering.hpp"
#include "results/rendering/document.hpp"

namespace mndiag::watch {

std::string event_line(const WatchEvent& event) {
  Json line = rendering::document_header("watch");
  line.update(to_json_value(event));
  line["attribution"] = nullptr;
  if (event.attribution) {
    // A whole document, so that it can be handed to whatever reads those of `mndiag attribute`.
    line["attribution"] = rendering::document_header("attribute");
    line["attribution"].update(attribution::attribution_json(*event.attribution));
  }
  return json_text(line) + "\n";
}

bool blames_the_cluster(const attribution::Attribution& attribution) {
  if (attribution.sub_domain != "hardware" && attribution.sub_domain != "system_software") return false;
  // A wrong setting or a failed launch that is no host's own will be the same on any other.
  const bool is_set_up = attribution.domain == attribution::FaultDomain::configuration ||
                         attribution.domain == attribution::FaultDomain::launch;
  return !is_set_up || !attribution.nodes.empty();
}

}  // namespace mndiag::watch
