#include "results/baselines/judgement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "results/baselines/shortfalls.hpp"
#include "results/localisation/localise.hpp"
#include "results/model/host_list.hpp"
#include "results/model/text.hpp"

namespace mndiag::baselines {
namespace {

[[noreturn]] void refuse_baseline(const Baseline& baseline, const std::vector<Difference>& differences) {
  std::vector<std::string> texts;
  texts.reserve(differences.size());
  for (const auto& [what, before, after] : differences)
    texts.push_back(fmt::format("its {} is {}, and this run's is {}", what, before, after));
  throw_usage(
      fmt::format("the baseline '{}' does not match this run: {}", baseline.name, join(texts, "; ")),
      fmt::format("Run as 'mndiag baseline show {}' describes, or save another baseline.", baseline.name));
}

struct Shortfall {
  const Standing* standing = nullptr;
  double value = 0;
  double limit = 0;

  [[nodiscard]] double speed() const { return standing->quantity.speed(value, standing->typical); }
};

// Slow figures that have one cause, and the devices among which it lies.
struct Accusation {
  Scope scope = Scope::ambiguous;
  std::optional<Direction> direction;
  std::set<int> ranks;
  std::vector<Shortfall> shortfalls;
};

class BaselineJudge {
 public:
  BaselineJudge(const Baseline& baseline, const Criteria& criteria, Report& report)
      : baseline_(baseline),
        criteria_(criteria),
        report_(report),
        changed_(describe(changes(baseline.context, context_of(report)))) {
    std::map<std::string, int> racks;
    for (int number = 0; auto& host : report.hosts) {
      const int rack = racks.try_emplace(host.rack, static_cast<int>(racks.size())).first->second;
      for (auto& device : host.devices) {
        ranks_[device_name(host.name, device.info.id)] = static_cast<int>(devices_.size());
        devices_.push_back(&device);
        places_.push_back({number, rack});
      }
      ++number;
    }
    if (!changed_.empty()) report.notices.push_back(fmt::format("Changed since the baseline: {}.", changed_));
  }

  void judge(const std::vector<Standing>& standings) {
    for (const auto& standing : standings) {
      if (standing.hands == Hands::one_device && (!standing.uniformly_slow || devices_.size() == 1))
        blame_devices(standing);
    }
    trace_pairs(standings);
    suspect_the_rest(standings);
    for (const auto& standing : standings) {
      for (const auto& figure : standing.figures)
        report_.measurements[figure.measurement - report_.measurements.data()].outlier |= figure.outside;
    }
  }

 private:
  void blame_devices(const Standing& standing) {
    for (const auto& figure : standing.figures) {
      if (figure.outside || standing.uniformly_slow) {
        accuse({Scope::device,
                std::nullopt,
                ends_of(figure),
                {{&standing, figure.value, figure.outside ? standing.limit : standing.median_limit}}});
      }
    }
  }

  void trace_pairs(const std::vector<Standing>& standings) {
    std::vector<localisation::Trial> trials;
    std::vector<Shortfall> sources;
    for (int group = 0; const auto& standing : standings) {
      ++group;
      if (standing.hands != Hands::one_pair || standing.uniformly_slow) continue;
      const bool network = standing.quantity.path == Path::rdma || standing.quantity.path == Path::socket;
      for (const auto& figure : standing.figures) {
        const int from = ranks_.at(figure.measurement->from);
        const int to = ranks_.at(figure.measurement->to);
        if (from == to) continue;
        trials.push_back({from, to, group, figure.outside, std::nullopt,
                          network && places_[from].host != places_[to].host});
        sources.push_back({&standing, figure.value, standing.limit});
      }
    }
    for (const auto& cause : localisation::localise(places_, trials)) {
      Accusation accusation;
      // By the network's map, a host may only be behind what is slow.
      if (cause.candidates.size() == 1 && report_.topology.empty())
        accusation = {cause.candidates[0].scope, cause.candidates[0].direction};
      for (const auto& part : cause.candidates) accusation.ranks.insert(part.ranks.begin(), part.ranks.end());
      for (const std::size_t trial : cause.trials) accusation.shortfalls.push_back(sources[trial]);
      accuse(accusation);
    }
  }

  // What everyone is slow at, and what many have a hand in, unless a device that failed accounts for it.
  void suspect_the_rest(const std::vector<Standing>& standings) {
    const auto has_failed = [&](int rank) { return devices_[rank]->status == Status::Fail; };
    Accusation accusation;
    for (const auto& standing : standings) {
      if (standing.hands != Hands::many && !standing.uniformly_slow) continue;
      for (const auto& figure : standing.figures) {
        const std::set<int> ends = ends_of(figure, standing.hands == Hands::many);
        if (!(figure.outside || standing.uniformly_slow) || std::ranges::any_of(ends, has_failed)) continue;
        accusation.ranks.insert(ends.begin(), ends.end());
        const double limit = figure.outside ? standing.limit : standing.median_limit;
        if (standing.quantity.speed(figure.value, limit) < 1)
          accusation.shortfalls.push_back({&standing, figure.value, limit});
      }
    }
    if (!accusation.shortfalls.empty()) accuse(accusation);
  }

  // A figure that many had a hand in, and that has no destination, is the whole job's.
  [[nodiscard]] std::set<int> ends_of(const JudgedFigure& figure, bool shared = false) const {
    const Measurement& measurement = *figure.measurement;
    std::set<int> ends{ranks_.at(measurement.from)};
    if (!measurement.to.empty()) ends.insert(ranks_.at(measurement.to));
    if (measurement.to.empty() && shared && measurement.testcase != "copy") {
      for (int rank = 0; rank < std::ssize(devices_); ++rank) ends.insert(ends.end(), rank);
    }
    return ends;
  }

  [[nodiscard]] std::string by_how_much(const std::vector<Shortfall>& shortfalls) const {
    const Shortfall& slowest = *std::ranges::min_element(shortfalls, {}, &Shortfall::speed);
    const Standing& standing = *slowest.standing;
    const bool is_time = standing.quantity.is_time();
    std::string text = fmt::format(
        "{} {} {:.4g} {}, {:.0f}% {} the {:.4g} of the baseline '{}', whose limit is {:.4g}",
        describe(standing.quantity), is_time ? "takes" : "reaches", slowest.value, standing.quantity.unit,
        std::floor(100 * std::abs(slowest.value / standing.typical - 1) + 0.001), is_time ? "above" : "below",
        standing.typical, baseline_.name, slowest.limit);
    if (shortfalls.size() > 1)
      text += fmt::format("; it is the slowest of {} figures outside", shortfalls.size());
    return text;
  }

  void accuse(const Accusation& accusation) {
    const Shortfall& slowest = *std::ranges::min_element(accusation.shortfalls, {}, &Shortfall::speed);
    const Quantity& quantity = slowest.standing->quantity;
    const std::string message = by_how_much(accusation.shortfalls);
    Finding finding =
        slowest.standing->hands == Hands::one_device && quantity.path != Path::pcie
            ? finding_of(FaultCode::slow_compute, message, accusation.scope)
            : finding_on_path(FaultCode::slow_transfer, message, quantity.path, accusation.scope);
    finding.severity = Severity::error;
    finding.direction = accusation.direction;
    finding.limit = {quantity.testcase, quantity.path, quantity.unit, slowest.limit,
                     finding.part == FaultPart::network};
    if (quantity.is_time()) finding.topic = Topic::latency;
    if (!changed_.empty())
      finding.next_step =
          fmt::format("Start with what changed since the baseline: {}. {}", changed_, advice_for(finding));

    std::vector<std::string> devices;
    for (const int rank : accusation.ranks)
      devices.push_back(device_name(report_.hosts[places_[rank].host].name, devices_[rank]->info.id));
    report_.enter(criteria_.weighed(locate(std::move(finding), devices, report_.run.backend)));
  }

  const Baseline& baseline_;
  const Criteria& criteria_;
  Report& report_;
  std::string changed_;
  std::map<std::string, int> ranks_;
  std::vector<DeviceReport*> devices_;
  std::vector<localisation::Place> places_;
};

std::string comparison_notice(const Baseline& baseline, const std::vector<Standing>& standings) {
  std::size_t figures = 0;
  std::size_t outside = 0;
  for (const auto& standing : standings) {
    figures += standing.figures.size();
    outside += std::ranges::count(standing.figures, true, &JudgedFigure::outside);
  }
  return fmt::format("Compared with the baseline '{}' of {}: {}, {} outside.", baseline.name, baseline.saved,
                     count_of(figures, "figure"), outside);
}

}  // namespace

void require_match(const Baseline& baseline, const Context& context, std::optional<JobSize> size) {
  auto differences = mismatches(baseline.context, context);
  if (size && baseline.nearest_profile(*size).size != *size) {
    std::vector<std::string> sizes;
    for (const auto& profile : baseline.profiles) sizes.push_back(describe(profile.size));
    differences.push_back({"rank count", join(sizes, " or "), describe(*size)});
  }
  if (!differences.empty()) refuse_baseline(baseline, differences);
}

void judge_by_baseline(const Baseline& baseline, const BaselineTerms& terms, Report& report,
                       const Criteria& criteria) {
  const JobSize size = job_size_of(report);
  require_match(baseline, context_of(report), terms.any_size ? std::nullopt : std::optional(size));
  const Profile& profile = baseline.nearest_profile(size);
  const auto standings = standings_of(report, profile, baseline.tolerance, terms);
  const auto unmatched = unmatched_figures(profile, report);

  // A smaller group may have paths within its hosts, or sizes, that the profile never met. A later release
  // may add a test case
  // to a suite, or tell a path that was unknown.
  const auto is_excusable = [&](const Difference& difference) {
    return difference.after != "socket" &&
           (profile.size != size || difference.what == "test case" || difference.before == "unknown");
  };
  const bool excusable = !standings.empty() && std::ranges::all_of(unmatched, is_excusable);
  if (report.status == Status::Pass && !unmatched.empty() && !excusable) refuse_baseline(baseline, unmatched);
  if (report.status == Status::Pass && standings.empty()) {
    throw_usage(fmt::format("the baseline '{}' cannot judge this run, which measured nothing that it holds",
                            baseline.name),
                "Save a baseline from a run like this one.");
  }

  report.notices.push_back(comparison_notice(baseline, standings));
  if (profile.size != size) {
    report.notices.push_back(fmt::format(
        "The baseline is of {}, and this group has {}: the limits of what depends on that are wider.",
        describe(profile.size), describe(size)));
  }
  if (!unmatched.empty())
    report.notices.push_back(
        fmt::format("Some figures have no counterpart in the baseline: {}.", describe(unmatched)));
  BaselineJudge(baseline, criteria, report).judge(standings);
}

}  // namespace mndiag::baselines
