#pragma once

#include <memory>
#include <string>
#include <vector>

#include "orchestrator/kubernetes/pod_settings.hpp"
#include "orchestrator/system/descriptor.hpp"
#include "results/model/failure.hpp"

namespace mndiag::transport {

namespace message {
struct Hello;
}

MNDIAG_ENUM(Transport, ssh, srun, kubernetes)

// How hosts are reached.
struct Access {
  Transport transport = Transport::ssh;
  std::string remote_prefix;             // Empty for this installation's own.
  std::vector<std::string> ssh_command;  // Empty for libssh.
  // With srun, agents are steps of this job or, for Slurm's administrators, of `no_job`.
  std::string slurm_job;
  std::vector<std::string> slurm_hosts;  // If there are any, the rest are reached over SSH. Sorted.
  kubernetes::PodSettings pods;
  MNDIAG_FIELDS(transport, remote_prefix, ssh_command, slurm_job, slurm_hosts, pods)

  static constexpr std::string_view no_job = "none";
  [[nodiscard]] Transport transport_for(const std::string& host) const;
  [[nodiscard]] std::size_t most_hosts_at_once() const;
};

// Sets the transport, and the members for Slurm, as --transport says. Throws a usage failure.
void choose_transport(const std::string& name, Access& access);

// mndiag running on some host. Closing its socket, or destroying this, lets it go.
class RemoteCommand {
 public:
  virtual ~RemoteCommand() = default;

  // Its standard input and output. Whatever goes wrong, connecting included, shows as the socket's end.
  os::Descriptor take_socket() { return std::move(socket_); }
  // Once the socket has ended. The problem's host is left empty.
  virtual Problem why_ended() = 0;
  // Once the socket has ended: the failure of what carried it, if that is known to be no fault of the host's.
  virtual std::optional<Problem> own_failure() { return std::nullopt; }
  // Whether the host has accepted the login, where that is known.
  [[nodiscard]] virtual bool logged_in() const { return false; }
  // After why_ended(): whether the server closed the connection before it said anything, as an sshd past its
  // MaxStartups does at random, and nothing has tried again yet.
  [[nodiscard]] virtual bool was_turned_away() const { return false; }

 protected:
  os::Descriptor socket_;
};

// Does what must come before start_mndiag_on(), which on Kubernetes may take minutes. Throws CannotProceed.
void prepare_hosts(const std::vector<std::string>& hosts, const Access& access);

// Returns at once. The local host needs no SSH. A server that turns connections away is tried until
// `deadline`.
std::unique_ptr<RemoteCommand> start_mndiag_on(const std::string& host,
                                               const std::vector<std::string>& arguments,
                                               const Access& access, os::Clock::time_point deadline);

// One whose socket has ended already.
std::unique_ptr<RemoteCommand> never_started(Problem problem);

bool is_local_host(std::string_view host);

// The problems that every way of reaching a host can have.
Problem unreachable(std::string_view cause, Transport transport = Transport::ssh);
Problem login_refused(std::string_view cause);
// The server hung up during authentication, as sshd does when PAM denies the account.
Problem login_cut_short(std::string_view cause);
Problem not_started(std::string_view cause);
// Empty if the greeting is that of this very version.
std::optional<Problem> other_version(const message::Hello& hello);

// The end of a program's output, on one line.
std::string last_words_of(std::string_view output, std::size_t lines = 2);

}  // namespace mndiag::transport
