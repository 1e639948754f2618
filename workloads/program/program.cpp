#include "workloads/program/program.hpp"

#include <cblas.h>
#include <fmt/format.h>
#include <mpi.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdlib>

#include "results/model/inventory.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"
#include "version.hpp"
#include "workloads/catalogue/nvidia_parameters.hpp"
#include "workloads/catalogue/test_cases.hpp"
#include "workloads/device/error.hpp"
#include "workloads/nvidia/vendor_runner.hpp"
#include "workloads/program/mpi_trial.hpp"
#include "workloads/program/rank_process.hpp"

namespace mndiag::workload {
namespace {

// Open MPI waits for the other ranks by waking every 100 us, which takes the processors from those that it
// waits for. This lets the kernel stretch those naps.
void call_with_long_naps(const std::function<void()>& call) {
  constexpr unsigned long slack_ns = 20'000'000;
  prctl(PR_SET_TIMERSLACK, slack_ns);
  call();
  prctl(PR_SET_TIMERSLACK, 0UL);  // The default.
}

void start_mpi(const BackEnd& back_end) {
  const int required = back_end.streams_call_mpi ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED;
  int provided = 0;
  call_with_long_naps([&] { MPI_Init_thread(nullptr, nullptr, required, &provided); });
  if (provided < required)
    throw DeviceError(ErrorSource::prerequisite, "this MPI cannot be called from several threads");
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

int rank_number(const char* text) {
  const auto number = parse_integer(text != nullptr ? text : "");
  if (!number) throw std::runtime_error("this program must be started by Open MPI's mpirun");
  return static_cast<int>(*number);
}

int run_under_agent(const BackEnd& back_end, const std::string& socket) {
  const auto link =
      connect_to_agent(socket, {rank_number(std::getenv("OMPI_COMM_WORLD_RANK")), Purpose::work});
  if (const std::string& interface = link->assignment().nccl_interface; !interface.empty())
    setenv("NCCL_SOCKET_IFNAME", interface.c_str(), 0);
  if (link->assignment().workload == catalogue::mpi_trial_workload) {
    run_mpi_trial(*link);
    return EXIT_SUCCESS;
  }
  if (!catalogue::nvidia_program_in(link->assignment().parameters).empty()) {
    run_vendor_program(*link);
    return EXIT_SUCCESS;
  }
  RankProcess process(back_end, *link);
  if (!process.work([&] { start_mpi(back_end); })) {
    // Exiting would make mpirun kill the ranks that are still probing. The agent ends them all.
    while (true) pause();
  }
  call_with_long_naps(MPI_Finalize);
  return EXIT_SUCCESS;
}

[[noreturn]] void run_probe(const BackEnd& back_end, const std::string& socket, int rank) {
  const auto link = connect_to_agent(socket, {rank, Purpose::probe});
  RankProcess process(back_end, *link);
  process.probe_in_fresh_process();
  std::quick_exit(EXIT_SUCCESS);
}

int run_alone(const BackEnd& back_end, std::vector<std::string> arguments) {
  if (arguments.empty()) arguments.push_back(catalogue::workloads().front().name);
  const catalogue::ParameterGroup& workload = catalogue::find_workload(arguments.front());
  if (catalogue::traits_of(workload.name).measures_transfers)
    throw std::runtime_error(workload.name + " takes its orders from mndiag, and cannot run alone");
  Dictionary parameters =
      catalogue::resolve_parameters(workload, {arguments.begin() + 1, arguments.end()}).values;
  start_mpi(back_end);
  const auto link = stand_alone(workload.name, std::move(parameters),
                                back_end.list_devices ? back_end.list_devices() : std::vector<std::string>{});
  RankProcess process(back_end, *link);
  if (!process.work([] {})) std::quick_exit(EXIT_FAILURE);
  MPI_Finalize();
  return EXIT_SUCCESS;
}

}  // namespace

int run_program(const BackEnd& back_end, const std::vector<std::string>& arguments) try {
  if (arguments == std::vector<std::string>{"--version"}) {
    fmt::print("{}\n", encode(WorkloadBuild{version, OMPI_MAJOR_VERSION, back_end.cuda_major}));
    return EXIT_SUCCESS;
  }
  if (arguments == std::vector<std::string>{"--nccl-version"} && back_end.nccl_version) {
    fmt::print("{}\n", back_end.nccl_version());
    return EXIT_SUCCESS;
  }
  openblas_set_num_threads(1);  // Ranks share the host, and products repeat only with a fixed split.
  if (arguments.size() == 2 && arguments[0] == "--agent") return run_under_agent(back_end, arguments[1]);
  if (arguments.size() == 4 && arguments[0] == "--agent" && arguments[2] == "--probe") {
    run_probe(back_end, arguments[1], rank_number(arguments[3].c_str()));
  }
  return run_alone(back_end, arguments);
} catch (const std::exception& error) {
  fmt::print(stderr, "mndiag-workload: {}\n", error.what());
  return EXIT_FAILURE;
}

}  // namespace mndiag::workload
