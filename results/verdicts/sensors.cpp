#include "results/verdicts/sensors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "workloads/catalogue/catalogue.hpp"

namespace mndiag::verdicts {
namespace {

using record::Sensors;

// Sound GPUs differ by about a tenth in power and clocks, and by 20 C between the front and the back of a
// chassis.
constexpr double least_share_of_power = 0.65;
constexpr double least_share_of_clock = 0.8;
constexpr double most_extra_celsius = 25;
// Two seconds' worth. An A100's readings are of an instant, which may fall in a pause of the load.
constexpr int least_readings = 10;

// One that stopped early, or whose clocks the driver says it slowed, differs for a reason that is known.
bool is_comparable(const Subject& subject, const Ledger& ledger) {
  const auto* health = subject.last<record::Health>();
  return subject.has<record::Completed>() && !subject.has<record::Mismatch>() &&
         !ledger.is_excused(subject.rank) && (health == nullptr || health->slowdowns.empty());
}

// Of two, the better one is taken for typical.
double typical_of(const std::map<int, Sensors>& peers, double Sensors::*mean) {
  std::vector<double> values;
  for (const auto& [rank, sensors] : peers) {
    if (sensors.*mean > 0) values.push_back(sensors.*mean);
  }
  std::ranges::sort(values);
  return values.empty() ? 0 : values[(values.size() - (mean == &Sensors::celsius ? 1 : 0)) / 2];
}

void judge_gpu(const Subject& subject, const Sensors& own, const Sensors& typical, Ledger& ledger) {
  if (own.watts > 0 && own.watts < least_share_of_power * typical.watts) {
    const double limit = subject.info->power_limit_watts;
    ledger.enter({subject.rank},
                 finding_of(FaultCode::low_power,
                            fmt::format("it draws {:.0f} W under load, against its peers' {:.0f} W{}",
                                        own.watts, typical.watts,
                                        limit > 0 ? fmt::format("; its limit is {:.0f} W", limit) : "")));
  }
  for (const auto& [clock, name] : {std::pair{&Sensors::sm_mhz, "SM"}, {&Sensors::memory_mhz, "memory"}}) {
    if (own.*clock == 0 || own.*clock >= least_share_of_clock * typical.*clock) continue;
    ledger.enter(
        {subject.rank},
        finding_of(FaultCode::low_clocks,
                   fmt::format("its {} clock is {:.0f} MHz under load, against its peers' {:.0f} MHz", name,
                               own.*clock, typical.*clock)));
  }
  if (own.celsius >= typical.celsius + most_extra_celsius) {
    ledger.enter({subject.rank},
                 finding_of(FaultCode::high_temperature,
                            fmt::format("it runs at {:.0f} C under load, against its peers' {:.0f} C",
                                        own.celsius, typical.celsius)));
  }
}

}  // namespace

Sensors mean_sensors(const Subject& subject) {
  Sensors mean;
  for (const auto* sensors : subject.all<Sensors>()) mean.add(*sensors);
  return mean;
}

void judge_sensors(const RunRecords& evidence, Ledger& ledger) {
  if (!catalogue::traits_of(evidence.plan().workload).loads_evenly) return;
  std::map<std::string, std::map<int, Sensors>> by_model;
  for (const auto& subject : evidence.subjects()) {
    // The driver averages power over a second, so earlier readings are in part of an idle GPU.
    Sensors settled;
    int earlier = 0;
    for (const auto* sensors : subject.all<Sensors>()) {
      if ((earlier += sensors->readings) > 4) settled.add(*sensors);
    }
    if (settled.readings >= least_readings && is_comparable(subject, ledger))
      by_model[subject.info->model][subject.rank] = settled;
  }
  for (const auto& [model, peers] : by_model) {
    const Sensors typical{1, typical_of(peers, &Sensors::watts), typical_of(peers, &Sensors::sm_mhz),
                          typical_of(peers, &Sensors::memory_mhz), typical_of(peers, &Sensors::celsius)};
    for (const auto& [rank, own] : peers) judge_gpu(evidence[rank], own, typical, ledger);
  }
}

}  // namespace mndiag::verdicts
