#include "results/triage/triage_result.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag::triage {
namespace {

// Below these layers the fault is in hardware or drivers, and a variable would only hide it.
std::vector<std::string> tuning_for(const LayerResult& layer) {
  const auto shows = [&](FaultCode code) {
    return std::ranges::any_of(layer.findings, [&](const Finding& finding) {
      return finding.severity == Severity::error && finding.code == code;
    });
  };
  std::vector<std::string> tuning;
  if (layer.name == layer_name(Layer::nccl_selection)) {
    if (shows(FaultCode::socket_fallback))
      tuning.emplace_back("NCCL_NET=IB makes NCCL stop and say why, instead of falling back.");
    if (shows(FaultCode::socket_fallback) || shows(FaultCode::adapters_unused))
      tuning.emplace_back("NCCL_IB_HCA must be unset, or name every rail.");
    if (shows(FaultCode::gpudirect_off))
      tuning.emplace_back(
          "NCCL_NET_GDR_LEVEL sets how far from its adapter a GPU may be and still use GPUDirect.");
  } else if (layer.name == layer_name(Layer::collectives) &&
             std::ranges::count(layer.findings, FindingKind::slow, &Finding::kind) > 0) {
    tuning = {
        "NCCL_ALGO=Ring and NCCL_ALGO=Tree, one at a time, show whether the choice of algorithm is at fault.",
        "NCCL_IB_QPS_PER_CONNECTION=4 spreads each connection over more routes, if the fabric is congested."};
  }
  return tuning;
}

std::vector<std::string> next_steps_after(const TriageResult& result, const LayerResult* bad) {
  std::vector<std::string> steps;
  std::vector<std::string> open;
  for (const auto& layer : result.layers) {
    if (&layer == bad) break;
    if (layer.status == Status::Skip && layer.applies) open.push_back(layer.name);
  }
  if (bad != nullptr) {
    std::vector<Finding> errors = bad->findings;
    std::erase_if(errors, [](const Finding& finding) { return finding.severity != Severity::error; });
    for (const auto& step : next_steps_of(errors, result.backend)) {
      if (std::ranges::count(steps, step) == 0) steps.push_back(step);
    }
    if (!bad->owner.empty())
      steps.push_back(fmt::format("Hand the archive to the owner of {}: {}", bad->name, bad->owner));
  }
  if (!open.empty()) {
    steps.push_back(
        fmt::format("The cause may {}lie in what could not be checked in full: {}. Change no tuning variable "
                    "until it has been.",
                    bad != nullptr ? "also " : "", join(open, ", ")));
  } else if (bad == nullptr) {
    steps.emplace_back(
        "No layer is at fault. Look at the job itself: its data loading, its storage and its stragglers.");
  }
  return steps;
}

std::vector<std::string> rollback_criteria(const TriageResult& result) {
  std::vector<std::string> criteria;
  const std::string cured =
      result.first_bad_layer ? *result.first_bad_layer + " passes" : "the job regains its speed";
  for (const auto& [what, before, after] : result.changes) {
    criteria.push_back(fmt::format("Roll {} back from {} to {} if {} on two hosts that are put back.", what,
                                   after, before, cured));
  }
  for (const auto& difference : result.differences) {
    criteria.push_back(fmt::format(
        "Bring {} on {} from {} to {} if the job is slow with those hosts and not without them.",
        difference.trait, fold_host_names(difference.hosts), difference.value, difference.other_value));
  }
  if (criteria.empty()) {
    criteria.emplace_back(result.baseline.empty()
                              ? "No change is known; --baseline or --known-good would show one."
                              : "No change since the baseline was seen.");
  }
  if (result.first_bad_layer) {
    criteria.push_back(
        fmt::format("Undo a repair or a setting if {} still fails after it, or a layer that passes now "
                    "no longer does.",
                    *result.first_bad_layer));
  }
  return criteria;
}

// In the form of a context: the hosts' values, sorted and joined.
template <class ValuesOf>
std::string values_among(HostSpan hosts, const ValuesOf& add_values) {
  std::set<std::string> values;
  for (const auto* host : job_hosts(hosts)) add_values(*host, values);
  values.erase("");
  return join({values.begin(), values.end()}, ", ");
}

}  // namespace

void TriageResult::set_failure(Failure cause) {
  if (status && cause.stage == Stage::rendering && !layers.empty()) verdict = {*status};
  status.reset();
  failure = std::move(cause);
}

void draw_conclusions(TriageResult& result) {
  const auto found = std::ranges::find(result.layers, Status::Fail, &LayerResult::status);
  const LayerResult* bad = found == result.layers.end() ? nullptr : &*found;
  result.status = Status::Pass;
  // A layer that the hosts do not have withholds no Pass. One that the cpu back end passed over does.
  for (const auto& layer : result.layers) {
    if (layer.applies || result.backend != Backend::cuda) result.status = worst(*result.status, layer.status);
  }
  if (bad != nullptr) {
    result.first_bad_layer = bad->name;
    result.isolated = std::all_of(result.layers.begin(), found, [](const LayerResult& layer) {
      return layer.status == Status::Pass || !layer.applies;
    });
  }
  if (result.isolated) result.tuning = tuning_for(*found);
  result.next_steps = next_steps_after(result, bad);
  result.rollback = rollback_criteria(result);
}

std::vector<baselines::Difference> changes_since(const baselines::Context& baseline, HostSpan hosts,
                                                 const Dictionary& environment) {
  const auto of_gpus = [&](std::string DeviceInfo::*member) {
    return values_among(hosts, [&](const HostFacts& host, auto& values) {
      for (const auto* gpu : host.gpus()) values.insert(gpu->*member);
    });
  };
  const auto of_hosts = [&](const char* trait) {
    return values_among(
        hosts, [&](const HostFacts& host, auto& values) { values.insert(signature_of(host)[trait]); });
  };
  baselines::Context now = baseline;
  now.environment = environment;
  for (const auto& [name, value] : Dictionary{{"driver", of_hosts("driver")},
                                              {"nccl", of_hosts("mndiag's nccl")},
                                              {"cuda", of_hosts("mndiag's cuda")},
                                              {"mndiag", of_hosts("mndiag")},
                                              {"firmware", of_gpus(&DeviceInfo::firmware)}}) {
    if (!value.empty() && now.versions.contains(name)) now.versions[name] = value;
  }
  if (const std::string model = of_gpus(&DeviceInfo::model);
      !model.empty() && baseline.backend == Backend::cuda)
    now.model = model;
  auto found = baselines::mismatches(baseline, now);
  std::ranges::move(baselines::changes(baseline, now), std::back_inserter(found));
  return found;
}

}  // namespace mndiag::triage
