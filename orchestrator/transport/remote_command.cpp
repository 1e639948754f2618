#include "orchestrator/transport/remote_command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "orchestrator/kubernetes/agent_pods.hpp"
#include "orchestrator/slurm/client.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/transport/child_command.hpp"
#include "orchestrator/transport/kubectl_command.hpp"
#include "orchestrator/transport/libssh_command.hpp"
#include "orchestrator/transport/protocol.hpp"
#include "orchestrator/transport/srun_command.hpp"
#include "results/model/host_list.hpp"
#include "results/model/text.hpp"
#include "version.hpp"

namespace mndiag::transport {
namespace {

class NeverStarted final : public RemoteCommand {
 public:
  explicit NeverStarted(Problem problem) : problem_(std::move(problem)) { socket_ = os::socket_pair().first; }
  Problem why_ended() override { return problem_; }

 private:
  Problem problem_;
};

}  // namespace

Transport Access::transport_for(const std::string& host) const {
  const bool is_outside_job = !slurm_hosts.empty() && !std::ranges::binary_search(slurm_hosts, host);
  return transport == Transport::srun && is_outside_job ? Transport::ssh : transport;
}

std::size_t Access::most_hosts_at_once() const {
  return transport == Transport::kubernetes ? pods.most_nodes : std::numeric_limits<std::size_t>::max();
}

void choose_transport(const std::string& name, Access& access) {
  const std::string job = slurm::own_slurm_job();
  if (lower_case(name) == "auto") {
    if (job.empty() || !access.ssh_command.empty() || os::find_program("srun").empty()) return;
    access.slurm_hosts = slurm::expand_slurm_nodes(os::environment_variable("SLURM_JOB_NODELIST"));
    std::ranges::sort(access.slurm_hosts);
    if (!access.slurm_hosts.empty()) access.transport = Transport::srun;
  } else if (const auto chosen = named<Transport>(lower_case(name))) {
    access.transport = *chosen;
  } else {
    throw_usage(fmt::format("--transport must be auto, ssh, srun or kubernetes, not {}", quote(name)));
  }
  if (access.transport != Transport::ssh && !access.ssh_command.empty())
    throw_usage(fmt::format("--ssh-command cannot go with --transport {}", name_of(access.transport)));
  if (access.transport == Transport::srun) access.slurm_job = job.empty() ? Access::no_job : job;
}

void prepare_hosts(const std::vector<std::string>& hosts, const Access& access) {
  if (access.transport == Transport::kubernetes) kubernetes::start_pods(access.pods, hosts);
}

std::unique_ptr<RemoteCommand> never_started(Problem problem) {
  return std::make_unique<NeverStarted>(std::move(problem));
}

std::unique_ptr<RemoteCommand> start_mndiag_on(const std::string& host,
                                               const std::vector<std::string>& arguments,
                                               const Access& access, os::Clock::time_point deadline) {
  std::vector<std::string> command{access.remote_prefix.empty() ? os::own_program().string()
                                                                : access.remote_prefix + "/bin/mndiag"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  switch (access.transport_for(host)) {
    case Transport::srun: return start_through_srun(host, command, access.slurm_job, deadline);
    case Transport::kubernetes: return start_through_kubectl(host, command, access.pods);
    case Transport::ssh: break;
  }
  if (is_local_host(host)) return start_child(command, ChildKind::mndiag);

  const std::string for_shell = "exec " + shell_command(command);
  std::vector<std::string> ssh = access.ssh_command;
  if (ssh.empty() && contains(host, "_")) ssh = {"ssh", "-o", "BatchMode=yes"};  // libssh refuses such names.
  if (ssh.empty()) return start_over_libssh(network_name(host), for_shell, deadline);
  ssh.insert(ssh.end(), {network_name(host), for_shell});
  return start_child(ssh, ChildKind::ssh);
}

bool is_local_host(std::string_view host) {
  static const std::string own = lower_case(os::host_name());
  const std::string name = lower_case(host);
  return name == "localhost" || name == "127.0.0.1" || name == "[::1]" || name == own ||
         name == own.substr(0, own.find('.'));
}

Problem unreachable(std::string_view cause, Transport transport) {
  return {Stage::connection, "", fmt::format("unreachable: {}", cause),
          transport == Transport::kubernetes
              ? "See 'kubectl describe node HOST', and 'kubectl get events'."
              : "Check the name, and that 'ssh HOST true' works from the head."};
}

Problem login_refused(std::string_view cause) {
  return {Stage::authorization, "", fmt::format("login refused: {}", cause),
          "Make 'ssh -o BatchMode=yes HOST true' work as this user. If it does, give --ssh-command ssh.",
          FaultCode::login_failed};
}

Problem login_cut_short(std::string_view cause) {
  Problem problem = login_refused(cause);
  problem.next_step =
      "If the site admits only users with a job on the host (pam_slurm_adopt), run mndiag inside a job, or "
      "use 'mndiag sweep --partition'. Otherwise read sshd's log there.";
  return problem;
}

Problem not_started(std::string_view cause) {
  return {Stage::executable, "", fmt::format("mndiag could not be started: {}", cause),
          "Install the same mndiag on every host, or say where it is with --remote-prefix."};
}

std::optional<Problem> other_version(const message::Hello& hello) {
  if (hello.protocol == protocol_version && hello.version == version) return std::nullopt;
  Problem problem = not_started("");
  problem.message = fmt::format("it has mndiag {} (protocol {}), and this machine {} (protocol {})",
                                quote(hello.version), hello.protocol, version, protocol_version);
  return problem;
}

std::string last_words_of(std::string_view output, std::size_t lines) {
  constexpr std::size_t max_length = 600;
  std::vector<std::string> kept;
  for (const auto line : words(output, "\r\n")) {
    if (line.find_first_not_of(" \t-*@") != std::string_view::npos) kept.emplace_back(trim(line));
  }
  if (kept.size() > lines) kept.erase(kept.begin(), kept.end() - static_cast<std::ptrdiff_t>(lines));
  return printable(join(kept, " ").substr(0, max_length));
}

}  // namespace mndiag::transport
