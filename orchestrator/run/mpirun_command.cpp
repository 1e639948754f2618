#include "orchestrator/run/mpirun_command.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "orchestrator/run/interfaces.hpp"
#include "orchestrator/run/mca_settings.hpp"
#include "orchestrator/run/preparation.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag::run {
namespace {

// Open MPI's host files know only some names, and it shortens or resolves others. PMIx overruns a buffer on
// a name of 50 letters.
bool is_plain_name(const std::string& name) {
  return name.size() < 48 && std::isalpha(static_cast<unsigned char>(name.front())) != 0 &&
         name.find_first_of("._") == std::string::npos;
}

}  // namespace

bool launches_through_agents(const RunRequest& request) {
  return catalogue::Parameters("openmpi", request.parameters).text("launch") == "agent";
}

std::string daemon_hwloc_components() {
  const std::string chosen = os::environment_variable(hwloc_variable);
  return chosen.empty() ? "-x86,-linuxio,-pci,-opencl,-gl,-cuda,-nvml" : chosen;
}

std::vector<std::string> names_for_mpirun(const RunRequest& request, const Plan& plan) {
  const std::string head = os::machine_identity();
  std::vector<std::string> names;
  for (const auto& host : plan.hosts) {
    // mpirun would start the head's ranks itself, out of the agent's reach, if it recognised the name.
    // Nothing connects to an alias; a loopback address is used because it needs no look-up.
    const bool needs_alias = host.inventory.machine == head || !is_plain_name(host.name);
    const std::size_t number = names.size();
    names.push_back(launches_through_agents(request) && needs_alias
                        ? fmt::format("127.77.{}.{}", number / 250, number % 250 + 1)
                        : network_name(host.name));
  }
  return names;
}

std::string host_file_text(const std::vector<std::string>& names, const Plan& plan) {
  std::string text;
  for (std::size_t host = 0; host < names.size(); ++host) {
    text += fmt::format("{} slots={}\n", names[host], plan.hosts[host].inventory.devices.size());
  }
  return text;
}

std::vector<std::string> mpirun_arguments(const Mpirun& mpirun, const RunRequest& request, const Plan& plan,
                                          const std::string& host_file, const std::string& run_id) {
  std::vector<std::string> arguments{mpirun.path};
  const auto add = [&](std::initializer_list<std::string> more) { arguments.insert(arguments.end(), more); };
  if (geteuid() == 0) add({"--allow-run-as-root"});
  add({"--hostfile", host_file, "--map-by", "slot", "--bind-to", "none", "--wdir", "/"});
  // Every daemon is started by, and talks to, the head alone, so no host depends on another.
  add({"--mca", "plm_rsh_no_tree_spawn", "1"});
  if (mpirun.major_version < 5) add({"--mca", "routed_radix", "16384"});
  // Open MPI 4 overruns a buffer when it abbreviates a long host name.
  if (mpirun.major_version < 5) add({"--mca", "regx", "naive"});
  for (const auto& word : transport_arguments(mpirun, request.environment)) add({word});
  if (mpirun.major_version >= 5) add({"--prtemca", "rml_base_radix", "16384"});
  if (catalogue::Parameters("openmpi", request.parameters).flag("detect_interfaces")) {
    for (const auto& word : interface_arguments(choose_network(plan), mpirun, request.environment))
      add({word});
  }
  if (launches_through_agents(request)) {
    // A path with spaces would be split, so the shim is found through PATH. Attached daemons are never
    // counted as launched, so the limit on concurrent launches must cover them all.
    add({"--mca", "plm_rsh_agent", "/usr/bin/env mndiag-launch-shim", "--mca", "plm_rsh_assume_same_shell",
         "0"});
    add({"--mca", "plm_rsh_num_concurrent", "16384", "--leave-session-attached"});
    // mpirun connects to no host by name, and would wait for a name server that does not answer.
    add({"--mca", "if_base_do_not_resolve", "1"});
  }
  Dictionary environment = rank_environment(request);
  environment.try_emplace(hwloc_variable, os::environment_variable(hwloc_variable));
  for (const auto& [name, value] : environment) add({"-x", fmt::format("{}={}", name, value)});
  const std::filesystem::path prefix =
      request.access.remote_prefix.empty() ? os::own_prefix().string() : request.access.remote_prefix;
  add({prefix / transport::workload_program(request.expect.backend), "--agent",
       transport::rank_socket_name(run_id)});
  return arguments;
}

}  // namespace mndiag::run
