#include "workloads/nvidia/child_program.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <system_error>
#include <utility>

namespace mndiag::workload {

ChildProgram::ChildProgram(std::vector<std::string> command) {
  std::vector<char*> arguments;
  for (auto& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::array<int, 2> ends{};
  const pid_t parent = getpid();
  pid_ = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start " + command.front());
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGPIPE, SIG_DFL);
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    if (getppid() == parent) execv(arguments[0], arguments.data());
    std::perror(arguments[0]);
    _exit(127);
  }
  close(ends[1]);
  output_ = ends[0];
}

ChildProgram::~ChildProgram() {
  if (!ending_) kill(pid_, SIGKILL);
  if (output_ >= 0) close(output_);
}

std::string ChildProgram::read(std::chrono::milliseconds patience) {
  pollfd readable{output_, POLLIN, 0};  // Once it is negative, this only waits.
  if (poll(&readable, 1, static_cast<int>(patience.count())) <= 0) return "";
  std::string piece(std::size_t{64} << 10U, '\0');
  const ssize_t count = ::read(output_, piece.data(), piece.size());
  if (count == 0) close(std::exchange(output_, -1));
  piece.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  return piece;
}

std::optional<record::ProgramEnded> ChildProgram::ending() {
  int status = 0;
  if (ending_ || waitpid(pid_, &status, WNOHANG | WUNTRACED | WCONTINUED) != pid_) return ending_;
  stopped_ = WIFSTOPPED(status);
  if (WIFEXITED(status)) ending_ = {.code = WEXITSTATUS(status)};
  if (WIFSIGNALED(status)) ending_ = {.signal = WTERMSIG(status)};
  return ending_;
}

}  // namespace mndiag::workload
