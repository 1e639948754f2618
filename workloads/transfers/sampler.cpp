#include "workloads/transfers/sampler.hpp"

#include "workloads/device/error.hpp"

namespace mndiag::workload {
namespace {

// More than about 128 copies behind a closed gate can deadlock.
constexpr int most_gated = 32;

// A slow link gets fewer iterations, so that a sample never looks like a stall.
constexpr double longest_sample_seconds = 0.25;

// Single copies by many pairs at once test reachability and data, and their rates mean little anyway.
bool needs_warm_up(const Orders& orders) {
  return orders.iterations > 1 || orders.participants <= 2 || orders.keep_busy ||
         orders.method.engine == Engine::chase;
}

}  // namespace

Sampler::Sampler(Workbench& bench)
    : bench_(bench),
      gate_(bench.rank.device()),
      copy_start_(bench.rank.device().make_event()),
      copy_stop_(bench.rank.device().make_event()),
      messages_start_(bench.rank.device().make_event()),
      messages_stop_(bench.rank.device().make_event()) {}

void Sampler::measure(Exercise& exercise, const Orders& orders) {
  // A message of hundreds of MiB may rightly take longer than the stall timeout on Ethernet.
  constexpr double least_bytes_per_second = 50e6;
  const bool may_use_rdma =
      bench_.rank.assignment().host_has_rdma && !bench_.rank.device().properties().is_host;
  bench_.messages.allow(
      (may_use_rdma ? rdma_retry_time : Seconds(0)) +
      Seconds(static_cast<double>(orders.bytes * orders.transfers.size()) / least_bytes_per_second));

  // The warm-up is a sample of one iteration, whose rate only sets the others' length. Its data counts all
  // the same.
  int iterations = 1;
  int spoiled = 0;
  for (std::uint32_t sample = needs_warm_up(orders) ? 0 : 1;
       sample <= static_cast<std::uint32_t>(orders.samples);) {
    exercise.prepare(sample);
    const auto times = take_sample(exercise, iterations, orders.keep_busy && sample > 0);
    if (!times && ++spoiled > 2)
      throw DeviceError(ErrorSource::software, "the ranks did not all get ready within a gate's time");
    if (!times) continue;
    exercise.conclude(sample, iterations, *times);
    if (sample++ > 0 || orders.iterations == 1) continue;
    const double fitting = longest_sample_seconds / std::max({times->copy, times->messages, 1e-9});
    iterations = fewest_in(orders.group, static_cast<int>(std::clamp<double>(fitting, 1, orders.iterations)));
  }
}

int Sampler::fewest_in(const std::vector<int>& group, int iterations) {
  const Outcome outcome = bench_.rank.meet({.offer = std::to_string(iterations), .wanted = group});
  for (const auto& offer : outcome.offers) iterations = std::min(iterations, std::stoi(offer));
  return iterations;
}

std::optional<Exercise::Times> Sampler::take_sample(Exercise& exercise, int iterations, bool keep_busy) {
  start_together(exercise, iterations);
  if (exercise.has_messages()) enqueue_messages(exercise, iterations);
  bench_.rank.wait([&] {
    exercise.check_communication();
    bench_.copies.poll();
    bench_.messages.poll();
    return bench_.copies.idle() && bench_.messages.idle();
  });
  exercise.check_communication();

  Exercise::Times times;
  if (exercise.has_copy()) times.copy = std::max(copy_stop_->since(*copy_start_).count(), 1e-9) / iterations;
  if (exercise.has_messages())
    times.messages = std::max(messages_stop_->since(*messages_start_).count(), 1e-9) / iterations;
  if (keep_busy) keep_busy_until_all_finish(exercise);
  const bool valid = bench_.rank.meet({.vote = gate_.gave_up() ? 0 : 1}).lowest_vote == 1;
  return valid ? std::optional(times) : std::nullopt;
}

void Sampler::start_together(Exercise& exercise, int iterations) {
  Stream& stream = bench_.copies.stream();
  const auto enqueue = [&](int count, bool last) {
    for (int i = 0; i < count; ++i) exercise.enqueue_copy(stream);
    if (last) stream.record(*copy_stop_);
  };
  {
    std::optional<Gate::Closure> closure;
    if (exercise.has_copy()) {
      bench_.copies.submit([&](std::size_t) {
        closure = gate_.close(stream);
        stream.record(*copy_start_);
        enqueue(std::min(iterations, most_gated), iterations <= most_gated);
      });
    }
    // Waiting at the gate for another rank is no stall of this one.
    bench_.rank.meet({}, [&] { bench_.copies.excuse_wait(); });
  }
  if (exercise.has_copy() && iterations > most_gated) {
    bench_.copies.submit([&](std::size_t) { enqueue(iterations - most_gated, true); });
  }
}

// NCCL may allocate when it connects, so messages cannot wait behind the gate.
void Sampler::enqueue_messages(Exercise& exercise, int iterations) {
  Stream& stream = bench_.messages.stream();
  bench_.messages.submit([&](std::size_t) {
    exercise.enqueue_messages(stream, true);
    stream.record(*messages_start_);
    for (int i = 0; i < iterations; ++i) exercise.enqueue_messages(stream, false);
    stream.record(*messages_stop_);
  });
}

void Sampler::keep_busy_until_all_finish(Exercise& exercise) {
  bench_.rank.meet({}, [&] {
    bench_.copies.poll();
    while (exercise.has_copy() && bench_.copies.has_room()) {
      bench_.copies.submit([&](std::size_t) { exercise.enqueue_copy(bench_.copies.stream()); });
    }
  });
  bench_.copies.drain();
}

}  // namespace mndiag::workload
