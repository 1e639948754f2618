#include "orchestrator/operations/serve/served_head.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "orchestrator/operations/serve/head_protocol.hpp"
#include "orchestrator/run/head.hpp"
#include "orchestrator/system/local_socket.hpp"
#include "orchestrator/system/machine.hpp"
#include "results/model/text.hpp"
#include "version.hpp"

namespace mndiag::serve {
namespace {

// Users can read their processes' environments, so only what configures a run is handed down.
os::Environment service_settings() {
  static const std::vector<std::string> names{"PATH", "LD_LIBRARY_PATH", "LANG", "TZ", "SLURM_CONF"};
  static const std::vector<std::string> prefixes{"DCGM_",     "NCCL_",     "UCX_",  "OMPI_MCA_",
                                                 "PRTE_MCA_", "PMIX_MCA_", "OPAL_", "LC_"};
  os::Environment settings = os::own_environment();
  std::erase_if(settings, [](const auto& variable) {
    return std::ranges::count(names, variable.first) == 0 &&
           std::ranges::none_of(
               prefixes, [&](const std::string& prefix) { return variable.first.starts_with(prefix); });
  });
  return settings;
}

// For good: the real, effective and saved ids all change.
void become_caller(const passwd& user) {
  if (geteuid() != 0 && geteuid() == user.pw_uid) return;
  if (geteuid() != 0)
    throw std::runtime_error(
        fmt::format("the service runs as {}, and so serves no other user", os::user_name(geteuid())));
  os::checked(initgroups(user.pw_name, user.pw_gid), "initgroups");
  os::checked(setresgid(user.pw_gid, user.pw_gid, user.pw_gid), "setresgid");
  os::checked(setresuid(user.pw_uid, user.pw_uid, user.pw_uid), "setresuid");
}

void exec_head(const os::Descriptor& caller, os::Environment environment) {
  const uid_t uid = os::peer_of(caller).uid;
  const passwd* user = getpwuid(uid);
  if (user == nullptr) throw std::runtime_error(fmt::format("the head knows no user {}", uid));
  environment.insert({{"HOME", user->pw_dir},
                      {"USER", user->pw_name},
                      {"LOGNAME", user->pw_name},
                      {"SHELL", user->pw_shell},
                      {run::served_variable, "1"}});
  const std::string program = os::own_program();
  setsid();
  become_caller(*user);
  if (chdir(environment["HOME"].c_str()) != 0) os::checked(chdir("/"), "chdir");
  umask(0077);  // Its run folders are the user's alone.
  clearenv();
  for (const auto& [name, value] : environment) setenv(name.c_str(), value.c_str(), 1);
  os::checked(dup2(caller.get(), STDIN_FILENO), "dup2");
  os::checked(dup2(caller.get(), STDOUT_FILENO), "dup2");
  os::checked(dup2(os::checked(open("/dev/null", O_WRONLY | O_CLOEXEC), "/dev/null"), STDERR_FILENO), "dup2");
  os::close_other_descriptors_on_exec();
  os::checked(execl(program.c_str(), program.c_str(), "head", nullptr), "cannot run " + program);
}

}  // namespace

pid_t start_served_head(const os::Descriptor& caller, const os::Environment& more) {
  os::Environment environment = service_settings();
  environment.insert(more.begin(), more.end());
  const pid_t child = os::checked(fork(), "fork");
  if (child != 0) return child;
  try {
    exec_head(caller, std::move(environment));
  } catch (const std::exception& error) {
    turn_away(caller, {Stage::authorization, "",
                       fmt::format("the service cannot act as the caller: {}", printable(error.what())),
                       "Have the service run as root, from an installation that every user can read."});
  }
  _exit(EXIT_FAILURE);
}

void turn_away(const os::Descriptor& caller, const Problem& problem) {
  const std::string lines =
      encode_from_head(transport::message::Hello{transport::protocol_version, version}) + "\n" +
      encode_from_head(head_message::Returned{failure_from({problem})}) + "\n";
  send(caller.get(), lines.data(), lines.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace mndiag::serve
