#pragma once

#include "orchestrator/kubernetes/kubectl.hpp"

namespace mndiag::kubernetes {

struct PodStatus {
  enum class State {
    running,
    starting,
    stuck,  // Kubernetes tries again, and that seldom helps.
    ended,
  };
  State state = State::running;
  Problem problem;  // Unless it runs. It has Kubernetes' own reason, and neither a host nor the pod's name.
};

// `pod` is null if there is none.
PodStatus status_of(const Json& pod);

}  // namespace mndiag::kubernetes
