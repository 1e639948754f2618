#include "workloads/nccl/nccl.hpp"

#include <fmt/format.h>

#include <numeric>

#include "results/model/json.hpp"
#include "workloads/checks/paths.hpp"
#include "workloads/checks/reduce_load.hpp"
#include "workloads/nccl/collective_runner.hpp"

namespace mndiag::workload {
namespace {

class CollectiveSweep {
 public:
  explicit CollectiveSweep(Rank& rank)
      : rank_(rank),
        parameters_(rank.parameters()),
        everyone_(all_ranks(rank)),
        max_bytes_(agree_on_largest_size()),
        communicator_(rank.connect(everyone_)),
        runner_(rank, *communicator_, max_bytes_) {}

  record::Completed run() {
    std::vector<Operation> operations;
    for (const auto& name : parameters_.list("collectives"))
      operations.push_back(named<Operation>(name).value());
    // NCCL connects its peers at the first use of each operation, which can take minutes.
    for (const Operation operation : operations) {
      if (!rank_.device().properties().is_host)
        runner_.warm_up(operation, runner_.usable_bytes(operation, max_bytes_));
    }
    rank_.enter_phase("collectives");
    rank_.begin_measuring();
    deadline_ = Clock::now() + std::chrono::seconds(parameters_.integer("time_to_run"));

    record::Completed completed;
    for (const Operation operation : operations) {
      if (!sweep(operation)) break;
      ++completed.cases;
    }
    completed.verified_results = runner_.verified();
    rank_.report_transport();
    communicator_->close();
    return completed;
  }

 private:
  enum Verdict : std::int64_t { wrong_data, out_of_time, go_on };

  static std::vector<int> all_ranks(const Rank& rank) {
    std::vector<int> ranks(rank.count());
    std::iota(ranks.begin(), ranks.end(), 0);
    return ranks;
  }

  std::size_t agree_on_largest_size() {
    const DeviceProperties& device = rank_.device().properties();
    const bool chosen = parameters_.has("max_bytes");
    const auto wanted = chosen ? parameters_.integer("max_bytes")
                               : std::max(static_cast<std::int64_t>(4 * device.transfer_bytes),
                                          parameters_.integer("min_bytes"));
    const std::int64_t bytes =
        rank_.meet({.vote = std::min(wanted, static_cast<std::int64_t>(device.free_bytes / 4))}).lowest_vote;
    if (chosen && bytes < wanted)
      rank_.notice(fmt::format("nccl.max_bytes was lowered to {} to fit the memory", bytes));
    return std::max(static_cast<std::size_t>(bytes), sizeof(kernels::Quad) * rank_.count());
  }

  // Returns whether it got through all sizes.
  bool sweep(Operation operation) {
    std::size_t last = 0;
    for (auto size = static_cast<std::size_t>(parameters_.integer("min_bytes"));
         last < runner_.usable_bytes(operation, max_bytes_); size *= parameters_.integer("step_factor")) {
      const std::size_t bytes = runner_.usable_bytes(operation, std::min(size, max_bytes_));
      if (bytes == last) continue;
      last = bytes;
      if (!measure(operation, bytes)) return false;
    }
    return true;
  }

  bool measure(Operation operation, std::size_t bytes) {
    if (rank_.meet({.vote = Clock::now() < deadline_ ? go_on : out_of_time}).lowest_vote == out_of_time) {
      rank_.notice("nccl.time_to_run ended the run before all was measured");
      return false;
    }
    runner_.warm_up(operation, bytes);
    const Samples seconds =
        runner_.run(operation, bytes, static_cast<int>(parameters_.integer("iterations")));
    const Outcome outcome = rank_.meet(
        {.vote = runner_.saw_mismatch() ? wrong_data : go_on,
         .offer = encode(std::vector{seconds.median(), seconds.quantile(0.95), seconds.quantile(0.99)}),
         .wanted = rank_.number() == 0 ? everyone_ : std::vector<int>{}});
    if (outcome.lowest_vote == wrong_data) {
      rank_.enter_phase("tracing wrong data");
      trace_reduction(rank_,
                      runner_.usable_bytes(Operation::all_reduce, max_bytes_ / 4 + sizeof(kernels::Quad)),
                      rank_.device().properties().multiprocessors);
      rank_.meet();
      throw Halted();
    }
    if (rank_.number() == 0) report(operation, bytes, outcome.offers);
    return true;
  }

  // The figures are the whole job's: each is the mean over the ranks, as in nccl-tests.
  void report(Operation operation, std::size_t bytes, const std::vector<std::string>& offers) {
    std::array<double, 3> means{};
    for (const auto& offer : offers) {
      const auto quantiles = decode<std::vector<double>>(offer);
      for (std::size_t i = 0; i < means.size(); ++i) means.at(i) += quantiles.at(i) / rank_.count();
    }
    const auto figure = [&](const char* statistic, double value, const char* unit) {
      rank_.report(record::Figure{std::string(name_of(operation)), statistic, value, unit, bytes, -1,
                                  least_path(rank_)});
    };
    const double algorithm_rate = static_cast<double>(bytes) / means[0] / 1e9;
    figure("algbw", algorithm_rate, "GB/s");
    figure("busbw", algorithm_rate * runner_.bus_factor(operation), "GB/s");
    figure("p50", means[0] * 1e6, "us");
    figure("p95", means[1] * 1e6, "us");
    figure("p99", means[2] * 1e6, "us");
  }

  Rank& rank_;
  catalogue::Parameters parameters_;
  std::vector<int> everyone_;
  std::size_t max_bytes_;
  std::unique_ptr<Communicator> communicator_;
  CollectiveRunner runner_;
  Clock::time_point deadline_;
};

}  // namespace

record::Completed run_nccl(Rank& rank) { return CollectiveSweep(rank).run(); }

}  // namespace mndiag::workload
