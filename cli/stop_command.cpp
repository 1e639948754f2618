#include <fmt/format.h>

#include "cli/head_option.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"

namespace mndiag::cli {
namespace {

class StopCommand final : public CliCommand {
  void declare(Options& options) override {
    options.argument("RUN", request_.run, "The id of one of your runs, or 'last'");
    head_.declare(options);
    reach_.declare_access(options);
  }

  int run(Console& console) override {
    const operations::StoppedRun stopped = head_.perform(serve::stop_operation, request_, reach_);
    Json document = rendering::document_header("stop");
    document["run"] = to_json_value(stopped);
    console.print(console.json ? rendering::document_text(document)
                               : fmt::format("Run {} has ended.\n", printable(stopped.id)));
    return 0;
  }

  operations::StopRequest request_;
  HostOptions reach_;
  HeadOption head_;
};

}  // namespace

CommandEntry stop_command() {
  return {"stop", CommandKind::managing, "End one of your runs.", {"mndiag stop last"}, [] {
            return std::make_unique<StopCommand>();
          }};
}

}  // namespace mndiag::cli
