// `mndiag-launch-shim HOST COMMAND...`, which mpirun runs in place of ssh. It hands the command to the
// coordinator, which has the host's agent run it. One starts for each host, so it is a program of its own,
// without mndiag's many libraries.
#include <fmt/format.h>

#include "orchestrator/launch_shim/shim_request.hpp"
#include "orchestrator/system/channel.hpp"
#include "orchestrator/system/local_socket.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"

namespace mndiag::launch_shim {
namespace {

int run_launch_shim(const std::vector<std::string>& arguments) {
  constexpr int ssh_failure = 255;
  const auto host =
      std::ranges::find_if(arguments, [](const std::string& argument) { return !argument.starts_with('-'); });
  if (host == arguments.end()) return ssh_failure;
  const ShimRequest request{*host, join({host + 1, arguments.end()}, " ")};
  // mpirun asks which shell will read its command. The agent always uses this one.
  if (trim(request.command) == "echo $SHELL") {
    fmt::print("/bin/sh\n");
    return 0;
  }

  os::Descriptor socket = os::connect_to(os::environment_variable(shim_socket_variable));
  if (!socket) {
    fmt::print(stderr, "mndiag-launch-shim: the coordinator cannot be reached\n");
    return ssh_failure;
  }
  os::EventLoop loop;
  std::optional<int> status;
  os::Channel coordinator(
      loop, std::move(socket),
      [&](std::string_view line) { status = static_cast<int>(parse_integer(line).value_or(ssh_failure)); },
      nullptr);
  coordinator.send(encode(request));
  while (!status && coordinator.is_open()) loop.run_once(std::chrono::minutes(1));
  return status.value_or(ssh_failure);
}

}  // namespace
}  // namespace mndiag::launch_shim

int main(int argc, char** argv) { return mndiag::launch_shim::run_launch_shim({argv + 1, argv + argc}); }
