#include "orchestrator/operations/serve/head_session.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>

#include "orchestrator/operations/serve/caller_link.hpp"
#include "orchestrator/operations/serve/operations.hpp"
#include "orchestrator/system/signals.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "results/model/text.hpp"

namespace mndiag::serve {
namespace {

void require_room(bool is_brief) {
  const std::string cap = os::environment_variable(service_full_variable);
  if (is_brief || cap.empty()) return;
  throw CannotProceed(Stage::connection,
                      fmt::format("the service is full: its limit on callers at a time is {}", cap),
                      "Try again later, or raise the service's --max-callers.");
}

std::string perform_call(const head_message::Call& call, const run::OnProgress& on_progress) {
  std::optional<std::string> result;
  const auto perform_if_named =
      [&]<class Result, class Request>(const Operation<Result, Request>& operation) {
        if (operation.name != call.operation) return;
        require_room(operation.is_brief);
        result = encode(operation.perform(decode<Request>(call.request), on_progress));
      };
  std::apply([&](const auto&... operation) { (perform_if_named(operation), ...); }, all_operations);
  if (!result) throw_usage(fmt::format("the head has no operation {}", quote(call.operation)));
  return *result;
}

// These give the caller nothing that it does not have already, as this process is its own.
void take_callers_surroundings(const head_message::Call& call) {
  std::error_code stays_at_home;
  if (!call.directory.empty()) std::filesystem::current_path(call.directory, stays_at_home);
  if (!call.ssh_agent.empty()) setenv("SSH_AUTH_SOCK", call.ssh_agent.c_str(), 1);
}

}  // namespace

int run_head_session() {
  std::signal(SIGHUP, SIG_DFL);  // So that it is caught, whoever started this.
  os::catch_interruptions();
  os::raise_descriptor_limit();
  CallerLink link(os::duplicate(STDIN_FILENO), os::duplicate(STDOUT_FILENO));
  const auto call = link.await_call();
  if (!call) return EXIT_FAILURE;
  try {
    take_callers_surroundings(*call);
    link.finish(perform_call(*call, [&](const run::Progress& progress) { link.show(progress); }),
                std::nullopt);
  } catch (const CannotProceed& error) {
    link.finish("", error.failure());
  } catch (const std::exception& error) {
    link.finish("", failure_from({{Stage::launch, "", "the head failed: " + printable(error.what()),
                                   "Install the same mndiag here and on the head."}}));
  }
  return EXIT_SUCCESS;
}

}  // namespace mndiag::serve
