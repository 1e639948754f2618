// From a workload's parameters to the rounds that are to be run.
#pragma once

#include <functional>

#include "orchestrator/run/traffic/routing.hpp"
#include "results/model/records.hpp"
#include "results/verdicts/transfer_trials.hpp"

namespace mndiag::traffic {

using Emit = std::function<void(int rank, Observation)>;

struct TrafficSettings {
  std::vector<catalogue::TestCase> cases;
  std::optional<std::uint64_t> bytes;  // If the user chose.
  int iterations = 16;
  int samples = 1;
  std::optional<std::int64_t> sampled_pairs;
  double seconds_for_passes = 0;  // Which the cases share. Until then, passes are repeated.
  double deadline_seconds = 0;
  bool uses_map = false;
  bool fresh_buffers = false;
  bool use_mean = false;
  bool keep_samples = false;
};

TrafficSettings traffic_settings(const std::string& workload, const Dictionary& parameters);

struct ScheduledCase {
  catalogue::TestCase test;
  std::vector<catalogue::Round> rounds;
  std::uint64_t bytes = 0;
  int samples = 1;
  bool repeats = false;
  bool retest = false;
};

// Leaves out what the hardware cannot do, and emits the waivers and notices.
std::vector<ScheduledCase> schedule_cases(const Plan& plan, const TrafficSettings& settings,
                                          const Routing& routing, bool keeps_to_rails, const Emit& emit);

// What it takes to confirm or clear the suspicions that these transfers raise.
std::vector<ScheduledCase> schedule_retests(const Plan& plan, const TrafficSettings& settings,
                                            const Routing& routing, bool keeps_to_rails,
                                            const std::vector<verdicts::SentTransfer>& transfers);

}  // namespace mndiag::traffic
