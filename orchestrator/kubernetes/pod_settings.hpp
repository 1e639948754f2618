#pragma once

#include <string>

#include "results/model/fields.hpp"

namespace mndiag::kubernetes {

// What the user says of the agents' pods.
struct PodSettings {
  std::string name_space;    // Empty for kubectl's own.
  std::string image;         // Empty for a command that starts no pods.
  std::string pod_template;  // Its text.
  double patience_s = 300;   // For a pod to start.
  // At once. Each agent takes a kubectl on the head and a stream through the API server.
  int most_nodes = 128;
  MNDIAG_FIELDS(name_space, image, pod_template, patience_s, most_nodes)
};

}  // namespace mndiag::kubernetes
