// Preloaded into everything on the hosts, to hold a run at a stage.
//
// A process that reaches STAGE on HOST while the file /mnt/state/gates/HOST.STAGE exists makes the file
// HOST.STAGE.reached, and waits until the first is removed. While HOST.unkillable exists, SIGKILL is not
// sent.
#include <cblas.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string>

namespace {

std::string gate_file(const char* stage) {
  std::array<char, 64> host{};
  gethostname(host.data(), host.size() - 1);
  return std::string("/mnt/state/gates/") + host.data() + "." + stage;
}

bool exists(const std::string& file) { return access(file.c_str(), F_OK) == 0; }

void pass_gate(const char* stage) {
  const std::string gate = gate_file(stage);
  if (exists(gate)) close(creat((gate + ".reached").c_str(), 0644));
  while (exists(gate)) usleep(10'000);
}

bool is_agent = false;

[[gnu::constructor]] void before_main(int argc, char** argv) {
  is_agent = argc == 4 && std::string_view(argv[1]) == "agent";
  if (argc == 3 && std::string_view(argv[1]) == "--agent") pass_gate("launch");
  if (argc == 3 && std::string_view(argv[2]) == "snapshot") pass_gate("logs");
}

}  // namespace

extern "C" ssize_t read(int descriptor, void* buffer, size_t size) {
  const ssize_t count = syscall(SYS_read, descriptor, buffer, size);
  if (!is_agent || count <= 0) return count;
  const std::string_view text(static_cast<const char*>(buffer), static_cast<std::size_t>(count));
  for (const auto& [message, stage] :
       {std::pair(R"("type":"survey")", "inventory"), std::pair(R"("type":"reserve")", "reserve"),
        std::pair(R"("release":true)", "cleanup")}) {
    if (text.find(message) != std::string_view::npos) pass_gate(stage);
  }
  return count;
}

extern "C" ssize_t write(int descriptor, const void* buffer, size_t size) {
  const std::string_view text(static_cast<const char*>(buffer), size);
  if (is_agent && text.find(R"("type":"mndiag_agent")") != std::string_view::npos) pass_gate("connect");
  return syscall(SYS_write, descriptor, buffer, size);
}

extern "C" pid_t setsid() noexcept {
  pass_gate("setsid");
  return static_cast<pid_t>(syscall(SYS_setsid));
}

// While HOST.hasty exists, SIGTERM is there already when SIGCONT arrives. While HOST.impatient does,
// SIGKILL comes before SIGTERM can be handled.
extern "C" int kill(pid_t process, int signal) noexcept {
  if (signal == SIGCONT && exists(gate_file("hasty"))) syscall(SYS_kill, process, SIGTERM);
  if (signal == SIGTERM && exists(gate_file("impatient"))) signal = SIGKILL;
  return signal == SIGKILL && exists(gate_file("unkillable"))
             ? 0
             : static_cast<int>(syscall(SYS_kill, process, signal));
}

extern "C" void cblas_sgemm(CBLAS_ORDER order, CBLAS_TRANSPOSE ta, CBLAS_TRANSPOSE tb, blasint m, blasint n,
                            blasint k, float alpha, const float* a, blasint lda, const float* b, blasint ldb,
                            float beta, float* c, blasint ldc) {
  static const auto real =
      (pass_gate("warm_up"), reinterpret_cast<decltype(&cblas_sgemm)>(dlsym(RTLD_NEXT, "cblas_sgemm")));
  real(order, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
