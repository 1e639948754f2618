#include "workloads/transfers/sampler.hpp"

#include <gmock/gmock.h>

#include <future>

#include "orchestrator/run/meetings.hpp"
#include "workloads/cpu/cpu_device.hpp"

namespace mndiag::workload {
namespace {

// The coordinator's meetings, for ranks that are threads.
struct MeetingRoom {
  run::Meetings meetings;
  std::mutex mutex;
  std::condition_variable met;
  std::map<int, Outcome> outcomes;
};

class LinkToRoom final : public Link {
 public:
  LinkToRoom(MeetingRoom& room, int rank)
      : room_(room), assignment_{.rank = rank, .host_devices = {{rank}}} {}

  [[nodiscard]] const Assignment& assignment() const override { return assignment_; }

  void send(const FromRank& message) override {
    if (!std::holds_alternative<Arrival>(message)) return;
    const std::scoped_lock lock(room_.mutex);
    for (const auto& outcome : room_.meetings.arrive(std::get<Arrival>(message)))
      room_.outcomes[outcome.rank] = outcome;
    room_.met.notify_all();
  }

  std::optional<ToRank> receive(std::chrono::milliseconds timeout) override {
    std::unique_lock lock(room_.mutex);
    if (!room_.met.wait_for(lock, timeout, [&] { return room_.outcomes.contains(assignment_.rank); }))
      return std::nullopt;
    return room_.outcomes.extract(assignment_.rank).mapped();
  }

 private:
  MeetingRoom& room_;
  Assignment assignment_;
};

// A message takes either no time, or longer than a sample should.
class CountedExercise final : public Exercise {
 public:
  explicit CountedExercise(bool is_slow) : is_slow_(is_slow) {}

  void prepare(std::uint32_t /*sample*/) override {}
  [[nodiscard]] bool has_copy() const override { return false; }
  void enqueue_copy(Stream& /*stream*/) override {}
  [[nodiscard]] bool has_messages() const override { return is_slow_; }
  void enqueue_messages(Stream& stream, bool lead_in) override {
    while (!stream.idle()) std::this_thread::yield();  // The sample's clock has started.
    if (!lead_in) std::this_thread::sleep_for(std::chrono::milliseconds(260));
  }
  void conclude(std::uint32_t /*sample*/, int iterations, Times /*times*/) override { counted = iterations; }
  std::vector<Leg> finish() override { return {}; }

  int counted = 0;

 private:
  bool is_slow_;
};

TEST(Sampler, ASlowRankShortensTheSamplesOfItsGroupAndOfNoOther) {
  const std::vector<std::vector<int>> groups{{0, 1}, {0, 1}, {2, 3}, {2, 3}, {}};
  MeetingRoom room{run::Meetings(groups.size())};
  const auto iterations_of = [&](int number) {
    LinkToRoom link(room, number);
    const auto device = cpu::open_device(link.assignment());
    Rank rank(link);
    rank.attach(*device);
    Workbench bench(rank);
    CountedExercise exercise(number == 1);
    Sampler(bench).measure(exercise, {.group = groups[number], .iterations = 16});
    return exercise.counted;
  };
  std::vector<std::future<int>> ranks(groups.size());
  for (int number = 0; auto& rank : ranks) rank = std::async(std::launch::async, iterations_of, number++);
  std::vector<int> iterations(ranks.size());
  std::ranges::transform(ranks, iterations.begin(), &std::future<int>::get);
  EXPECT_THAT(iterations, ::testing::ElementsAre(1, 1, 16, 16, 16));
}

}  // namespace
}  // namespace mndiag::workload
