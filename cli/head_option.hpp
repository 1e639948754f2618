#pragma once

#include "cli/progress_display.hpp"
#include "cli/run_options.hpp"
#include "orchestrator/operations/serve/operations.hpp"

namespace mndiag::cli {

// --hostEngineAddress, for the commands that a remote head can perform.
class HeadOption {
 public:
  void declare(Options& options) {
    options.text("--hostEngineAddress", "A", address_,
                 "The head: localhost, a host, or unix:///PATH of a service");
  }

  // Throws a usage failure.
  [[nodiscard]] serve::HeadAddress address(const HostOptions& reach) const;

  // Shows the progress, as ProgressDisplay does.
  template <class Result, class Request>
  Result perform(const serve::Operation<Result, Request>& operation, const Request& request,
                 const HostOptions& reach, bool verbose = false, bool quiet = false) const {
    const serve::HeadAddress head = address(reach);
    ProgressDisplay display(verbose, quiet);
    return operation.on(head, request, [&](const run::Progress& progress) { display.show(progress); });
  }

 private:
  std::string address_ = "localhost";
};

}  // namespace mndiag::cli
