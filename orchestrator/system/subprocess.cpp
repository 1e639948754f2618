#include "orchestrator/system/subprocess.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <sstream>
#include <system_error>
#include <thread>

#include "orchestrator/system/signals.hpp"

namespace mndiag::os {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (auto& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Runs between fork and exec in a process that had threads, so it may not allocate.
void prepare_child(const Command& command, pid_t parent) {
  setsid();
  if (command.dies_with_parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(EXIT_FAILURE);
  }
  for (const int signal : {SIGPIPE, SIGHUP, SIGINT, SIGTERM, SIGXFSZ}) std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  int number = 0;
  for (const int source : {command.input, command.output, command.errors})
    dup2(source >= 0 ? source : null, number++);
  close_other_descriptors_on_exec();
}

}  // namespace

Environment own_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos)
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string find_program(const std::string& name) {
  const auto runnable = [](const std::string& path) {
    struct stat info {};
    return stat(path.c_str(), &info) == 0 && S_ISREG(info.st_mode) && access(path.c_str(), X_OK) == 0;
  };
  if (name.find('/') != std::string::npos) return runnable(name) ? name : "";
  const std::string path = environment_variable("PATH");
  std::istringstream folders(path.empty() ? "/usr/local/bin:/usr/bin:/bin" : path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (auto candidate = fmt::format("{}/{}", folder, name); !folder.empty() && runnable(candidate))
      return candidate;
  }
  return "";
}

ExitStatus ExitStatus::from_wait(int status) {
  return WIFSIGNALED(status) ? ExitStatus{0, WTERMSIG(status)} : ExitStatus{WEXITSTATUS(status), 0};
}

std::string ExitStatus::describe() const {
  return signal != 0 ? fmt::format("was killed by signal {}", signal)
                     : fmt::format("exited with status {}", code);
}

pid_t spawn(const Command& command) {
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> variables;
  for (const auto& [name, value] : command.environment)
    variables.push_back(fmt::format("{}={}", name, value));
  const auto argv = pointers_to(arguments);
  const auto envp = pointers_to(variables);
  std::string program = find_program(arguments.at(0));
  if (program.empty() && arguments[0].find('/') != std::string::npos)
    program = arguments[0];  // For exec's errno.
  auto [verdict, childs_end] = socket_pair();

  const pid_t parent = getpid();
  const pid_t child = checked(fork(), "fork");
  int error = 0;
  if (child == 0) {
    prepare_child(command, parent);
    execve(program.c_str(), argv.data(), envp.data());
    error = errno;
    _exit(write(childs_end.get(), &error, sizeof error) > 0 ? 127 : 126);
  }
  childs_end.close();
  if (read(verdict.get(), &error, sizeof error) <= 0) return child;
  waitpid(child, nullptr, 0);
  throw std::system_error(error, std::generic_category(), "cannot run " + arguments[0]);
}

Subprocess::~Subprocess() {
  // Until it is reaped, its number cannot belong to another group.
  kill(-pid_, SIGKILL);
  if (status(Seconds(1))) waitpid(pid_, nullptr, WNOHANG);
}

std::optional<ExitStatus> Subprocess::status(Seconds patience) {
  for (const auto deadline = from_now(patience); !status_;
       std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    siginfo_t info{};
    if (waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
        info.si_pid == pid_) {
      return status_ =
                 info.si_code == CLD_EXITED ? ExitStatus{info.si_status, 0} : ExitStatus{0, info.si_status};
    }
    if (Clock::now() >= deadline) break;
  }
  return status_;
}

Captured run_and_capture(Command command, Seconds timeout, std::size_t max_output) {
  auto [ours, theirs] = socket_pair();
  command.output = command.errors = theirs.get();
  Subprocess child(command);
  theirs.close();

  Captured captured;
  std::array<char, 4096> chunk{};
  for (const auto deadline = from_now(timeout); Clock::now() < deadline && interruption() == 0;) {
    pollfd readable{ours.get(), POLLIN, 0};
    captured.status = child.status();  // First, or its last output could come between the two.
    if (poll(&readable, 1, 50) <= 0) {
      if (captured.status) break;  // A grandchild may hold the output open.
      continue;
    }
    const ssize_t count = read(ours.get(), chunk.data(), chunk.size());
    if (count <= 0 && (captured.status = child.status(Seconds(0.05)))) break;
    if (count > 0 && captured.output.size() < max_output)
      captured.output.append(chunk.data(), static_cast<std::size_t>(count));
  }
  return captured;
}

}  // namespace mndiag::os
