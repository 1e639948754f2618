#include "orchestrator/run/traffic/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "orchestrator/run/traffic/fabric_schedule.hpp"
#include "results/model/text.hpp"
#include "results/topology/hosts.hpp"
#include "results/verdicts/laggards.hpp"
#include "workloads/catalogue/parameters.hpp"

namespace mndiag::traffic {
namespace {

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20U;

std::uint64_t large_bytes(const Routing& routing) {
  return std::min(512 * mebibyte, routing.largest_useful_bytes());
}

// Returns why each dropped flow was.
std::set<std::string> drop_impossible(ScheduledCase& scheduled, const Routing& routing) {
  std::set<std::string> reasons;
  for (auto& round : scheduled.rounds) {
    const std::size_t dropped = std::erase_if(round.flows, [&](catalogue::Flow flow) {
      const std::string reason = routing.why_impossible(scheduled.test.method, flow);
      if (!reason.empty()) reasons.insert(reason);
      return !reason.empty();
    });
    if (dropped > 0) round.total.reset();
  }
  std::erase_if(scheduled.rounds, [](const catalogue::Round& round) { return round.flows.empty(); });
  return reasons;
}

std::string why_no_rounds(const catalogue::TestCase& test, const catalogue::Layout& layout) {
  if (layout.racks.size() < 2) return "it needs at least two devices";
  if (test.shape == catalogue::Shape::along_rails) return "it needs devices of the same id on two hosts";
  return test.shape == catalogue::Shape::rack_to_rack ? "it needs at least two racks"
                                                      : "no pair was asked for";
}

// Transfers that run beside each other cannot tell which part is slow, nor which one spoils a multicast.
bool needs_ring_check(const Plan& plan, const std::vector<ScheduledCase>& cases) {
  const bool speed_matters =
      plan.criteria.severity_of(FaultCode::slow_transfer, Severity::warning) == Severity::error ||
      !plan.criteria.min_bandwidths.empty();
  return !cases.empty() && std::ranges::none_of(cases, [&](const ScheduledCase& scheduled) {
    return catalogue::runs_alone(scheduled.test.shape) ||
           (scheduled.test.shape == catalogue::Shape::disjoint_pairs && !speed_matters);
  });
}

std::vector<ScheduledCase> sized_for_fabric(std::vector<ScheduledCase> cases, const TrafficSettings& settings,
                                            const Routing& routing, bool retest) {
  for (auto& scheduled : cases) {
    scheduled.bytes = routing.fitting_bytes(scheduled.test.method, scheduled.rounds,
                                            settings.bytes.value_or(large_bytes(routing)));
    scheduled.samples = settings.samples;
    scheduled.repeats = !retest;
    scheduled.retest = retest;
  }
  return cases;
}

}  // namespace

TrafficSettings traffic_settings(const std::string& workload, const Dictionary& parameters) {
  const catalogue::Parameters given(workload, parameters);
  TrafficSettings settings{.cases = catalogue::selected_cases(workload, parameters),
                           .deadline_seconds = given.real("time_to_run")};
  if (catalogue::traits_of(workload).timing == catalogue::Timing::repeats) {
    if (given.has("buffer_size")) settings.bytes = given.integer("buffer_size");
    settings.iterations = static_cast<int>(given.integer("iterations"));
    if (const auto traits = catalogue::traits_of(workload); traits.uses_map) {
      settings.uses_map = true;
      settings.samples = 3;
      settings.seconds_for_passes = settings.deadline_seconds;
      settings.deadline_seconds += traits.overtime_seconds;
      return settings;
    }
    settings.seconds_for_passes =
        std::max(settings.deadline_seconds - 30, static_cast<double>(settings.cases.size()));
    settings.deadline_seconds += 60;
    settings.fresh_buffers = given.text("allocation_strategy") == "unique";
    settings.keep_samples = given.flag("rich_output");
    return settings;
  }
  if (given.has("gpuPairs")) settings.bytes = mebibyte;
  if (given.has("bufferSize")) settings.bytes = given.integer("bufferSize") * mebibyte;
  if (given.has("targetNumPairs")) settings.sampled_pairs = given.integer("targetNumPairs");
  settings.samples = given.has("gpuPairs") ? 1 : static_cast<int>(given.integer("testSamples"));
  settings.iterations = given.has("gpuPairs") ? 1 : 16;
  settings.use_mean = given.flag("useMean");
  return settings;
}

std::vector<ScheduledCase> schedule_cases(const Plan& plan, const TrafficSettings& settings,
                                          const Routing& routing, bool keeps_to_rails, const Emit& emit) {
  if (settings.uses_map) {
    auto cases = sized_for_fabric(schedule_fabric(plan, keeps_to_rails), settings, routing, false);
    if (cases.empty()) emit(0, record::Waived{"fabric", "it needs two hosts that the map joins"});
    if (const auto islands = topology::islands_of(plan.topology); !islands.empty()) {
      const std::string gap =
          "the map has no cable between these, so no transfer went from one to another: " +
          join(islands, "; ");
      emit(0, record::Waived{"fabric", gap});
      emit(0, record::Notice{"T" + gap.substr(1), true});
    }
    return cases;
  }
  catalogue::Layout layout;
  for (const auto& place : verdicts::places_of(plan)) layout.racks.push_back(place.rack);
  for (const auto* device : verdicts::devices_of(plan)) layout.device_ids.push_back(device->id);
  layout.sampled_pairs =
      settings.sampled_pairs.value_or(layout.racks.size() <= 16 ? -1 : std::ssize(layout.racks));

  std::vector<ScheduledCase> cases;
  std::set<std::uint64_t> shrunk_to;
  const auto add = [&](const catalogue::TestCase& test, std::uint64_t wanted_bytes, int samples,
                       bool repeats) {
    ScheduledCase scheduled{test, catalogue::rounds_of(test, layout), 0, samples, repeats};
    if (scheduled.rounds.empty()) emit(0, record::Waived{test.name, why_no_rounds(test, layout)});
    for (const auto& reason : drop_impossible(scheduled, routing)) {
      emit(0, record::Waived{test.name, (scheduled.rounds.empty() ? "" : "some pairs: ") + reason});
    }
    if (scheduled.rounds.empty()) return;
    scheduled.bytes = routing.fitting_bytes(test.method, scheduled.rounds, wanted_bytes);
    if (scheduled.bytes + 16 <= wanted_bytes) shrunk_to.insert(scheduled.bytes);
    cases.push_back(std::move(scheduled));
  };
  for (const auto& test : settings.cases)
    add(test, settings.bytes.value_or(large_bytes(routing)), settings.samples, true);
  if (needs_ring_check(plan, cases)) add(catalogue::ring_check_case(), large_bytes(routing), 3, false);
  for (const auto bytes : shrunk_to)
    emit(0, record::Notice{fmt::format("Buffers were shrunk to {} bytes, to fit the memory", bytes), true});
  return cases;
}

std::vector<ScheduledCase> schedule_retests(const Plan& plan, const TrafficSettings& settings,
                                            const Routing& routing, bool keeps_to_rails,
                                            const std::vector<verdicts::SentTransfer>& transfers) {
  if (settings.uses_map)
    return sized_for_fabric(schedule_fabric_retests(plan, keeps_to_rails, transfers), settings, routing,
                            true);
  const verdicts::TransferTrials trials = verdicts::trials_of(plan, transfers);
  std::vector<ScheduledCase> cases;
  for (const auto& retest : verdicts::retests_of(plan, trials)) {
    const std::string& name = trials.sources[retest.like].record->figure.testcase;
    const auto original = std::ranges::find(settings.cases, name, &catalogue::TestCase::name);
    Method method = original != settings.cases.end() ? original->method : Method{};
    if (method.engine == Engine::chase) method.engine = Engine::sm;
    // Each is a case of its own, so that a pair which is measured twice counts twice.
    ScheduledCase scheduled{
        {name, "", catalogue::Shape::each_pair, method}, {{{{retest.from, retest.to}}}}, 0, 3, false, true};
    if (!drop_impossible(scheduled, routing).empty()) continue;
    scheduled.bytes = routing.fitting_bytes(method, scheduled.rounds,
                                            std::max(large_bytes(routing), settings.bytes.value_or(0)));
    cases.push_back(std::move(scheduled));
  }
  return cases;
}

}  // namespace mndiag::traffic
