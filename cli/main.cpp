#include <cstdio>
#include <cstdlib>

#include "cli/dispatch.hpp"
#include "orchestrator/kubernetes/agent_pods.hpp"

int main(int argc, char** argv) {
  const int status = mndiag::cli::dispatch({argv + 1, argv + argc});
  if (const std::string trouble = mndiag::kubernetes::delete_own_pods(); !trouble.empty())
    std::fprintf(stderr, "mndiag: the agents' pods were not deleted, and will end by themselves: %s\n",
                 trouble.c_str());
  std::fflush(nullptr);
  std::quick_exit(status);  // A thread may still be waiting for a host that never answers.
}
