#include <cstdio>
#include <cstdlib>

#include "cli/dispatch.hpp"

int main(int argc, char** argv) {
  const int status = mndiag::cli::dispatch({argv + 1, argv + argc});
  std::fflush(nullptr);
  std::quick_exit(status);  // A thread may still be waiting for a host that never answers.
}
