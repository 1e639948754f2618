#include "workloads/rank/last_words.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "results/model/rank_messages.hpp"
#include "workloads/rank/stop_witness.hpp"

namespace mndiag::workload {
namespace {

// Prepared in advance, since a signal handler may not allocate, and never destroyed.
struct Farewell {
  int socket;
  pid_t process;  // A forked child has the socket too.
  pid_t launcher;
  std::vector<std::string> lines;  // By Ending.
};
std::atomic<const Farewell*> farewell = nullptr;

void say(Ending ending) {
  const Farewell* words = farewell;
  if (words == nullptr || words->process != getpid()) return;
  const std::string& line = words->lines[static_cast<std::size_t>(ending)];
  ::send(words->socket, line.data(), line.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void on_fatal_signal(int signal, siginfo_t* info, void* /*context*/) {
  const bool from_launcher = info->si_pid == farewell.load()->launcher;
  say(signal == SIGABRT ? Ending::aborted : from_launcher ? Ending::by_launcher : Ending::terminated);
  if (from_launcher) await_stop_witness();  // Its SIGTERM may come hard on its SIGCONT.
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void speak_last_words_to(int socket) {
  auto words = std::make_unique<Farewell>(Farewell{socket, getpid(), getppid(), {}});
  for (const auto name : names_of<Ending>())
    words->lines.push_back(encode_message(LastWords{*named<Ending>(name)}) + "\n");
  farewell = words.release();

  struct sigaction action {};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = SA_SIGINFO;
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGABRT}) sigaction(signal, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::atexit([] { say(Ending::exited); });
}

}  // namespace mndiag::workload

// Takes the place of the C library's, because Open MPI aborts with it and so runs no exit handler.
extern "C" void _exit(int status) {
  mndiag::workload::say(mndiag::Ending::exited);
  while (true) syscall(SYS_exit_group, status);
}
