#include "orchestrator/run/traffic/scoreboard.hpp"

#include <fmt/format.h>

#include "results/model/text.hpp"

namespace mndiag::traffic {

std::pair<TransferOutcome, double> Scoreboard::add_result(catalogue::Flow flow,
                                                          const std::vector<std::pair<int, Leg>>& legs) {
  std::string wrong_data;
  std::string import_error;
  bool verified = false;
  Samples values;
  Score& score = open_->scores[flow];
  for (const auto& [rank, leg] : legs) {
    if (!leg.wrong_data.empty()) wrong_data = leg.wrong_data;
    if (!leg.import_error.empty()) import_error = leg.import_error;
    // A multicast has no one path to blame, so whoever got wrong data is a witness.
    if (!leg.wrong_data.empty() && flow.to < 0 && score.outcome != TransferOutcome::wrong_data) {
      emit_(rank, record::Mismatch{"multicast", false, leg.wrong_data});
    }
    if (leg.path != Path::unknown && (rank == flow.to || score.path == Path::unknown)) score.path = leg.path;
    if (!leg.adapters.empty())
      (rank == flow.from ? score.from_adapter : score.to_adapter) =
          printable(join(leg.adapters, "+").substr(0, 200));
    verified |= leg.verified;
    for (const double value : leg.values) values.add(value);
  }
  const TransferOutcome outcome = !import_error.empty()         ? TransferOutcome::no_access
                                  : !wrong_data.empty()         ? TransferOutcome::wrong_data
                                  : verified && !values.empty() ? TransferOutcome::verified
                                                                : TransferOutcome::skipped;
  add_outcome(flow, outcome, import_error.empty() ? wrong_data : import_error);
  if (outcome != TransferOutcome::verified) return {outcome, 0};
  for (const double value : values.values()) score.values.add(value);
  return {outcome, values.median()};
}

void Scoreboard::add_outcome(catalogue::Flow flow, TransferOutcome outcome, const std::string& detail) {
  Score& score = open_->scores[flow];
  const bool has_failed =
      score.outcome != TransferOutcome::verified && score.outcome != TransferOutcome::skipped;
  if (has_failed || outcome == TransferOutcome::skipped) return;
  score.round = round_;
  score.outcome = outcome;
  score.detail = detail;
}

void Scoreboard::close_case(const ScheduledCase& scheduled) {
  const catalogue::TestCase& test = scheduled.test;
  const char* statistic = settings_.use_mean ? "mean" : "median";
  const auto typical = [&](const Samples& values) {
    return values.empty() ? 0 : settings_.use_mean ? values.mean() : values.median();
  };
  for (const auto& [flow, score] : open_->scores) {
    const bool by_message = routing_.route(test.method, flow) == Route::message;
    const record::Figure figure{test.name,
                                statistic,
                                typical(score.values),
                                test.method.engine == Engine::chase ? "ns" : "GB/s",
                                scheduled.bytes,
                                flow.to,
                                by_message ? score.path : routing_.path(test.method, flow)};
    closed_.push_back({flow.from,
                       {figure, score.outcome, score.detail, catalogue::runs_alone(test.shape),
                        scheduled.retest, by_message, score.round, score.from_adapter, score.to_adapter}});
    emit_(flow.from, closed_.back().second);
    if (settings_.keep_samples && !scheduled.retest) emit_samples(flow.from, figure, score.values);
  }
  for (const auto& [anchor, rates] : open_->totals) {
    emit_(anchor.from,
          record::Figure{test.name + "_total", "sum", typical(rates), "GB/s", scheduled.bytes, anchor.to});
  }
  if (test.shape == catalogue::Shape::gpu_to_rack) emit_rack_medians(scheduled);
  *open_ = {};
}

void Scoreboard::emit_samples(int rank, record::Figure figure, const Samples& values) const {
  constexpr std::size_t most = 100;
  figure.testcase += "_sample";
  figure.statistic = "sample";
  for (std::size_t i = 0; i < std::min(values.values().size(), most); ++i) {
    figure.value = values.values()[i];
    emit_(rank, figure);
  }
}

// nvloom's own view: each GPU against each rack, which its first device stands for.
void Scoreboard::emit_rack_medians(const ScheduledCase& scheduled) const {
  const auto places = verdicts::places_of(plan_);
  std::map<int, int> first_in_rack;
  for (int rank = 0; rank < std::ssize(places); ++rank) first_in_rack.try_emplace(places[rank].rack, rank);
  std::map<catalogue::Flow, Samples> by_rack;
  for (const auto& [flow, score] : open_->scores) {
    if (score.outcome == TransferOutcome::verified)
      by_rack[{flow.from, first_in_rack[places[flow.to].rack]}].add(score.values.median());
  }
  for (const auto& [flow, rates] : by_rack) {
    emit_(flow.from, record::Figure{scheduled.test.name + "_rack", "rack_median", rates.median(), "GB/s",
                                    scheduled.bytes, flow.to});
  }
}

std::vector<verdicts::SentTransfer> Scoreboard::transfers() const {
  std::vector<verdicts::SentTransfer> transfers;
  for (const auto& [from, record] : closed_) transfers.push_back({from, &record});
  return transfers;
}

}  // namespace mndiag::traffic
