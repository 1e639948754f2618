#include "results/baselines/shortfalls.hpp"

#include <algorithm>

#include "results/model/host_list.hpp"
#include "results/model/samples.hpp"
#include "workloads/catalogue/catalogue.hpp"

namespace mndiag::baselines {
namespace {

Hands hands_in(const Series& series, const Report& report, const std::set<std::string>& concurrent) {
  if (series.quantity.unit == "GFLOP/s") return Hands::one_device;
  if (catalogue::traits_of(report.run.workload).is_local && !series.quantity.testcase.ends_with("_together"))
    return Hands::one_device;
  const bool alone = catalogue::traits_of(report.run.workload).measures_transfers &&
                     !concurrent.contains(series.quantity.testcase);
  return alone && !series.measurements.front()->to.empty() ? Hands::one_pair : Hands::many;
}

class FigurePicker {
 public:
  FigurePicker(const Report& report, bool undisturbed)
      : all_count_(report.status == Status::Pass || (undisturbed && report.status == Status::Skip)) {
    for (const auto& host : report.hosts) {
      for (const auto& device : host.devices) {
        if (device.status == Status::Pass) passed_.insert(device_name(host.name, device.info.id));
      }
    }
    for (const auto& m : report.measurements) {
      if (m.testcase.text().ends_with("_retest")) retests_[{m.testcase, m.from, m.to, m.bytes}].add(m.value);
    }
  }

  [[nodiscard]] std::vector<JudgedFigure> figures_of(const Series& series, Hands hands) const {
    std::vector<JudgedFigure> figures;
    for (const auto* m : series.measurements) {
      const bool whole_job = m->to.empty() && hands != Hands::one_device;
      if (!all_count_ &&
          (whole_job || !passed_.contains(m->from) || !(m->to.empty() || passed_.contains(m->to))))
        continue;
      figures.push_back({m, m->value});
      const auto again = retests_.find({m->testcase.text() + "_retest", m->from, m->to, m->bytes});
      if (again != retests_.end() && series.quantity.speed(again->second.median(), m->value) > 1)
        figures.back().value = again->second.median();
    }
    return figures;
  }

 private:
  bool all_count_;
  std::set<std::string> passed_;
  std::map<std::tuple<std::string, std::string, std::string, std::uint64_t>, Samples> retests_;
};

void apply_limits(Standing& standing) {
  const Quantity& quantity = standing.quantity;
  Samples inside;
  std::size_t outside = 0;
  for (auto& figure : standing.figures) {
    figure.outside = quantity.speed(figure.value, standing.limit) < 1;
    outside += figure.outside ? 1 : 0;
    if (!figure.outside) inside.add(figure.value);
  }
  // When all are near the limit, chance decides which of them cross it.
  const double halfway = (standing.typical + standing.median_limit) / 2;
  standing.uniformly_slow =
      3 * outside > 2 * standing.figures.size() ||
      quantity.speed(inside.median(), outside > 1 ? halfway : standing.median_limit) < 1;
}

// Small messages measure latency, which jitters, and on CPUs measures the scheduler. So of a collective's
// sizes only the largest counts alone; a smaller one needs three in a row, on GPUs.
void forgive_jitter(std::vector<Standing>& standings, Backend backend) {
  std::map<std::string, std::vector<Standing*>> sweeps;
  for (auto& standing : standings) {
    if (standing.quantity.is_collective()) sweeps[standing.quantity.testcase].push_back(&standing);
  }
  for (auto& [collective, sizes] : sweeps) {
    std::ranges::sort(sizes, {}, [](const Standing* standing) { return standing->quantity.bytes; });
    for (auto first = sizes.begin(); first != sizes.end();) {
      first = std::ranges::find(first, sizes.end(), true, &Standing::uniformly_slow);
      const auto end = std::ranges::find(first, sizes.end(), false, &Standing::uniformly_slow);
      const bool counts = end == sizes.end() || (backend == Backend::cuda && end - first >= 3);
      for (; first != end; ++first) {
        if (counts) continue;
        (*first)->uniformly_slow = false;
        for (auto& figure : (*first)->figures) figure.outside = false;
      }
    }
  }
}

}  // namespace

double Standing::median() const {
  Samples values;
  for (const auto& figure : figures) values.add(figure.value);
  return values.median();
}

std::vector<Standing> standings_of(const Report& report, const Profile& profile, double tolerance,
                                   const BaselineTerms& terms) {
  const FigurePicker picker(report, terms.undisturbed);
  const int ranks = job_size_of(report).ranks;
  const double likeness =
      static_cast<double>(std::min(ranks, profile.size.ranks)) / std::max(ranks, profile.size.ranks);
  std::vector<Standing> standings;
  for (const auto& series : series_of(report)) {
    const KnownGood* known = series.quantity.is_judged() ? profile.find(series.quantity) : nullptr;
    if (known == nullptr) continue;
    const Hands hands = hands_in(series, report, terms.concurrent);
    const double allowed = hands == Hands::many ? 1 - (1 - tolerance) * likeness : tolerance;
    Standing standing{series.quantity,
                      hands,
                      known->distribution.p50,
                      known->limit(allowed),
                      known->median_limit(allowed),
                      picker.figures_of(series, hands)};
    if (standing.figures.empty()) continue;
    apply_limits(standing);
    standings.push_back(std::move(standing));
  }
  forgive_jitter(standings, report.run.backend);
  return standings;
}

}  // namespace mndiag::baselines
