#include <fmt/format.h>

#include "cli/command.hpp"
#include "orchestrator/operations/serve/http_process.hpp"
#include "orchestrator/operations/serve/socket_service.hpp"
#include "orchestrator/system/signals.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"

namespace mndiag::cli {
namespace {

class ServeCommand final : public CliCommand {
  void declare(Options& options) override {
    options.text("--socket", "FILE", socket_, "Be the head for callers of this Unix socket");
    options.integer("--max-callers", "N", max_callers_, 1, 1024, "How many it serves at a time (16)");
    options.flag("--allow-run-as-root", allow_root_, "Let root start runs through it");
    options.text("--http", "ADDRESS", http_.address,
                 "Attribute jobs over HTTP, on PORT of loopback or on HOST:PORT");
    options.text("--token-file", "FILE", http_.token_file, "The bearer token that HTTP requests need");
    options.text("--http-user", "USER", http_.user,
                 "Whom the HTTP service runs as, if root starts it (nobody)");
    options.repeatable("--rules", "FILE", http_.rule_files, "More attribution rules");
  }

  int run(Console& console) override {
    if (socket_.empty() && http_.address.empty())
      throw_usage("--socket or --http is required", "See 'mndiag serve --help'.");
    if (socket_.starts_with("unix://")) socket_.erase(0, std::string_view("unix://").size());
    if (allow_root_) setenv("DCGM_MPIRUN_ALLOW_RUN_AS_ROOT", "1", 1);
    std::optional<serve::HttpProcess> http;
    if (!http_.address.empty()) http.emplace(http_);
    os::EventLoop loop;
    std::optional<serve::SocketService> service;
    if (!socket_.empty()) service.emplace(loop, socket_, max_callers_, log);
    announce(console, http ? http->address() : "");
    while (os::interruption() == 0) {
      if (http) http->require_running();
      if (service) service->reap();
      loop.run_once(os::Seconds(0.5));
    }
    return exit_status(interruption_by(os::interruption()));
  }

  // The one document is printed now, since it tells a script that the service is ready.
  void announce(Console& console, const std::string& http_address) const {
    Json document = rendering::document_header("serve");
    document["socket"] = socket_.empty() ? Json() : Json(socket_);
    document["http"] = http_address.empty() ? Json() : Json(http_address);
    if (std::exchange(console.json, false)) console.print_document(document);
    if (!socket_.empty()) log("listening on unix://" + socket_);
    if (!http_address.empty()) log("listening on http://" + http_address);
  }

  static void log(const std::string& text) {
    Console::print_error(fmt::format("mndiag: {}\n", printable(text)));
  }

  std::string socket_;
  int max_callers_ = 16;
  bool allow_root_ = false;
  attribution::HttpServiceOptions http_;
};

}  // namespace

CommandEntry serve_command() {
  return {"serve",
          CommandKind::managing,
          "Be the head for local users, or attribute jobs over HTTP.",
          {"mndiag serve --socket /run/mndiag.sock"},
          [] { return std::make_unique<ServeCommand>(); }};
}

}  // namespace mndiag::cli
