#include "workloads/program/mpi_trial.hpp"

#include <mpi.h>

#include <list>
#include <set>

#include "workloads/rank/rank.hpp"

namespace mndiag::workload {
namespace {

class Greeting {
 public:
  Greeting(int own, int peer) : own_(own), peer_(peer) {
    MPI_Irecv(&heard_, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &receive_);
    MPI_Isend(&own_, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &send_);
  }

  bool is_answered() {
    int sent = 0;
    int received = 0;
    MPI_Test(&send_, &sent, MPI_STATUS_IGNORE);
    MPI_Test(&receive_, &received, MPI_STATUS_IGNORE);
    return sent != 0 && received != 0 && heard_ == peer_;
  }

  [[nodiscard]] int peer() const { return peer_; }

 private:
  int own_;
  int peer_;
  int heard_ = -1;
  MPI_Request send_ = MPI_REQUEST_NULL;
  MPI_Request receive_ = MPI_REQUEST_NULL;
};

}  // namespace

void run_mpi_trial(Link& link) {
  Rank rank(link);
  std::list<Greeting> greetings;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  rank.enter_phase(warm_up_phase);
  rank.report(record::Ready{});
  for (const int peer :
       std::set{(rank.number() + 1) % rank.count(), (rank.number() + rank.count() - 1) % rank.count()})
    greetings.emplace_back(rank.number(), peer);

  const auto all_answered = [&] {
    return std::ranges::count_if(greetings, &Greeting::is_answered) == std::ssize(greetings);
  };
  const auto deadline = Clock::now() + Seconds(rank.assignment().stall_seconds);
  while (!all_answered() && Clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  for (auto& greeting : greetings)
    rank.report(record::PairCheck{"MPI", greeting.peer(), greeting.is_answered()});
  rank.report(record::Completed{.cases = 1});
  // Exiting would make mpirun kill the ranks that have yet to report. The agent ends them all.
  while (!all_answered()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  MPI_Finalize();
}

}  // namespace mndiag::workload
