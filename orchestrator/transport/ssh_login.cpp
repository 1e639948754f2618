#include "orchestrator/transport/ssh_login.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <thread>

#include "orchestrator/system/machine.hpp"
#include "orchestrator/transport/remote_command.hpp"
#include "results/model/text.hpp"

namespace mndiag::transport {
namespace {

using SshText = std::unique_ptr<char, decltype(&ssh_string_free_char)>;

[[noreturn]] void fail_login(Problem problem) { throw CannotProceed(std::vector{std::move(problem)}); }

SshSession configured_session(const std::string& host, os::Clock::time_point deadline) {
  SshSession session(ssh_new(), ssh_free);
  const int yes = 1;
  const long seconds = std::max(1L, std::lround(os::Seconds(deadline - os::Clock::now()).count()));
  if (!session || ssh_options_set(session.get(), SSH_OPTIONS_HOST, host.c_str()) < 0 ||
      ssh_options_set(session.get(), SSH_OPTIONS_NODELAY, &yes) < 0 ||
      ssh_options_set(session.get(), SSH_OPTIONS_TIMEOUT, &seconds) < 0 ||
      ssh_options_parse_config(session.get(), nullptr) < 0) {
    Problem problem = unreachable(fmt::format("libssh cannot use the SSH configuration: {}",
                                              session ? ssh_get_error(session.get()) : ""));
    problem.next_step = "Give --ssh-command ssh to use OpenSSH.";
    fail_login(problem);
  }
  return session;
}

// libssh's messages repeat the host's name, which would keep equal problems from being folded.
std::string connect_error(ssh_session session) {
  const std::string error = ssh_get_error(session);
  if (error.starts_with("Failed to resolve hostname")) return "the name is unknown";
  if (error.starts_with("Timeout connecting")) return "no answer in time";
  return printable(error);
}

// An sshd past its MaxStartups closes new connections at random, before it has said anything.
SshSession connect_with_retries(const std::string& host, os::Clock::time_point deadline) {
  std::minstd_rand random(std::random_device{}());
  for (os::Seconds pause(0.05);; pause = std::min(2 * pause, os::Seconds(1))) {
    SshSession session = configured_session(host, deadline);
    if (ssh_connect(session.get()) == SSH_OK) return session;
    const std::string error = connect_error(session.get());
    const bool turned_away =
        contains(error, "Socket error") && !contains(error, "refused") && !contains(error, "route");
    if (!turned_away || os::from_now(2 * pause + os::Seconds(0.5)) >= deadline)
      fail_login(unreachable(error));
    std::this_thread::sleep_for(pause * std::uniform_real_distribution(0.5, 1.5)(random));
  }
}

// libssh 0.10 ignores @revoked. A key that is revoked for any host is refused for all.
bool is_revoked(ssh_session session) {
  ssh_key key = nullptr;
  char* encoded = nullptr;
  if (ssh_get_server_publickey(session, &key) == SSH_OK) ssh_pki_export_pubkey_base64(key, &encoded);
  ssh_key_free(key);
  const SshText text(encoded, ssh_string_free_char);
  if (!text) return true;
  for (const auto option : {SSH_OPTIONS_KNOWNHOSTS, SSH_OPTIONS_GLOBAL_KNOWNHOSTS}) {
    char* path = nullptr;
    if (ssh_options_get(session, option, &path) != SSH_OK) continue;
    const std::string known_hosts = os::read_small_file(SshText(path, ssh_string_free_char).get());
    for (const auto line : split(known_hosts, '\n')) {
      if (trim(line).starts_with("@revoked") && std::ranges::count(words(line), text.get()) > 0) return true;
    }
  }
  return false;
}

void check_host_key(ssh_session session) {
  const auto refuse = [](std::string message, std::string next_step) {
    fail_login(
        {Stage::authorization, "", std::move(message), std::move(next_step), FaultCode::host_key_untrusted});
  };
  if (is_revoked(session))
    fail_login({Stage::authorization, "", "its host key is revoked",
                "Give the host a new key, and add that to known_hosts."});
  const auto state = ssh_session_is_known_server(session);
  if (state == SSH_KNOWN_HOSTS_CHANGED || state == SSH_KNOWN_HOSTS_OTHER) {
    refuse("its host key has changed",
           "If the host was reinstalled, remove the old key with 'ssh-keygen -R HOST' and add the new one.");
  }
  if (state != SSH_KNOWN_HOSTS_OK) {
    refuse("its host key is unknown",
           "Check the key and add it to ~/.ssh/known_hosts, as 'ssh HOST true' does. For host certificates, "
           "give "
           "--ssh-command ssh.");
  }
}

void authenticate(ssh_session session) {
  int status = ssh_userauth_none(session, nullptr);
  // An empty passphrase, since none at all would prompt for one.
  if (status == SSH_AUTH_DENIED || status == SSH_AUTH_PARTIAL)
    status = ssh_userauth_publickey_auto(session, nullptr, "");
  if (status == SSH_AUTH_SUCCESS) return;
  const std::string error = printable(ssh_get_error(session));
  if (status == SSH_AUTH_AGAIN) fail_login(unreachable("no answer in time"));
  if (status == SSH_AUTH_ERROR && (contains(error, "Socket error") || ssh_is_connected(session) == 0)) {
    // The host has just shown its key, so it is alive. PAM's reason comes as a banner.
    const SshText banner(ssh_get_issue_banner(session), ssh_string_free_char);
    fail_login(login_cut_short(banner ? last_words_of(banner.get()) : error));
  }
  fail_login(login_refused(status == SSH_AUTH_ERROR ? error : "no key was accepted"));
}

}  // namespace

SshSession log_in(const std::string& host, os::Clock::time_point deadline) {
  SshSession session = connect_with_retries(host, deadline);
  check_host_key(session.get());
  authenticate(session.get());
  return session;
}

}  // namespace mndiag::transport

// Takes the place of the C library's, whose position all threads share. libssh 0.9 reads known_hosts with it,
// also while it connects, so that logins side by side found a known key unknown.
extern "C" char* strtok(char* text, const char* separators) noexcept {
  thread_local char* rest = nullptr;
  return strtok_r(text, separators, &rest);
}
