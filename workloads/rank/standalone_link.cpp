#include <fmt/format.h>
#include <mpi.h>

#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <numeric>
#include <utility>

#include "workloads/rank/link.hpp"

namespace mndiag::workload {
namespace {

std::vector<int> gather_numbers(int number, MPI_Comm members) {
  int size = 0;
  MPI_Comm_size(members, &size);
  std::vector<int> numbers(size);
  MPI_Allgather(&number, 1, MPI_INT, numbers.data(), 1, MPI_INT, members);
  return numbers;
}

std::vector<Seat> seat_host(int rank, const std::vector<std::string>& devices) {
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &host);
  const auto ranks = gather_numbers(rank, host);
  MPI_Comm_free(&host);
  std::vector<Seat> seats;
  for (const int neighbour : ranks) {
    seats.push_back(
        {.rank = neighbour, .uuid = devices.empty() ? "" : devices[seats.size() % devices.size()]});
  }
  return seats;
}

class StandaloneLink final : public Link {
 public:
  explicit StandaloneLink(Assignment assignment) : assignment_(std::move(assignment)) {
    MPI_Comm_dup(MPI_COMM_WORLD, &meetings_);
  }

  [[nodiscard]] const Assignment& assignment() const override { return assignment_; }

  void send(const FromRank& message) override {
    if (std::holds_alternative<Record>(message)) {
      fmt::print("{}\n", encode_message(message));
      std::fflush(stdout);
    } else if (const auto* arrival = std::get_if<Arrival>(&message)) {
      Outcome outcome = meet(*arrival);
      const std::scoped_lock lock(mutex_);
      outcome_ = std::move(outcome);
      met_.notify_one();
    }
  }

  std::optional<ToRank> receive(std::chrono::milliseconds timeout) override {
    std::unique_lock lock(mutex_);
    met_.wait_for(lock, timeout, [&] { return outcome_.has_value(); });
    return std::exchange(outcome_, std::nullopt);
  }

 private:
  Outcome meet(const Arrival& arrival) {
    Outcome outcome{.rank = arrival.rank};
    MPI_Allreduce(&arrival.vote, &outcome.lowest_vote, 1, MPI_INT64_T, MPI_MIN, meetings_);
    const auto sizes = gather_numbers(static_cast<int>(arrival.offer.size()), meetings_);
    std::vector<int> starts(sizes.size());
    std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), 0);
    std::string offers(starts.back() + sizes.back(), '\0');
    MPI_Allgatherv(arrival.offer.data(), sizes[arrival.rank], MPI_CHAR, offers.data(), sizes.data(),
                   starts.data(), MPI_CHAR, meetings_);
    for (const int rank : arrival.wanted) outcome.offers.push_back(offers.substr(starts[rank], sizes[rank]));
    return outcome;
  }

  Assignment assignment_;
  MPI_Comm meetings_ = MPI_COMM_NULL;
  std::mutex mutex_;
  std::condition_variable met_;
  std::optional<ToRank> outcome_;
};

}  // namespace

std::unique_ptr<Link> stand_alone(std::string workload, Dictionary parameters,
                                  const std::vector<std::string>& devices) {
  Assignment assignment{.workload = std::move(workload), .parameters = std::move(parameters)};
  MPI_Comm_rank(MPI_COMM_WORLD, &assignment.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &assignment.ranks);
  assignment.host_devices = seat_host(assignment.rank, devices);
  return std::make_unique<StandaloneLink>(std::move(assignment));
}

}  // namespace mndiag::workload
