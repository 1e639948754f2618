// An MPI program that logs as NVIDIA's mnubergemm does. With "--fault KIND --victim RANK" one rank
// misbehaves.
#include <fmt/ranges.h>
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <vector>

namespace {

std::string variable(const char* name) { return std::getenv(name) != nullptr ? std::getenv(name) : ""; }

// Without the line's end, so that messages run together.
void say(char level, const std::string& text) {
  fmt::print("[2026-01-31 02:00:00.123] MNUB [\x1b[32m{}\x1b[m] {}", level, text);
  std::fflush(stdout);
}

void misbehave(const std::string& fault, const std::string& device) {
  if (fault == "error" || fault == "abort")
    say('E', device + "T:N CUDA Error : an illegal memory access was encountered\n");
  if (fault == "nameless") say('E', "out of buffers\n");
  if (fault == "abort") MPI_Abort(MPI_COMM_WORLD, 1);
  if (fault == "crash") std::raise(SIGKILL);
  if (fault == "freeze") std::raise(SIGSTOP);
  while (fault == "hang") pause();
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const auto option = [&](const char* name) {
    const auto found = std::ranges::find(arguments, name);
    return arguments.end() - found > 1 ? found[1] : "";
  };
  const std::string rank = variable("OMPI_COMM_WORLD_RANK");
  const std::string fault = option("--victim") == rank ? option("--fault") : "";
  fmt::print("arguments: {}\nGPUs: {}\n", fmt::join(arguments, " "), variable("CUDA_VISIBLE_DEVICES"));
  if (fault == "refuse") {
    fmt::print("unknown option\n");
    return 2;
  }

  MPI_Init(&argc, &argv);
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string device =
      fmt::format("G: {} {} L: {}  ", rank, host.data(), variable("OMPI_COMM_WORLD_LOCAL_RANK"));
  if (fault != "silent") say('I', device + "INFO  hosthash=1 B0I=2");
  say('I', "starting....\n");
  MPI_Barrier(MPI_COMM_WORLD);
  say('I', fmt::format("RANK PERF G : RANK {} : 2.5e+06 GFlops stddev 12", rank));
  misbehave(fault, device);
  // Waiting without spinning leaves the processors to the other tests.
  MPI_Request barrier = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
  for (int done = 0; done == 0; usleep(10'000)) MPI_Test(&barrier, &done, MPI_STATUS_IGNORE);
  if (fault != "silent") say('I', device + "T:N FINISHED");
  MPI_Finalize();
}
