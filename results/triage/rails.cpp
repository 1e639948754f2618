#include "results/triage/rails.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "results/localisation/localise.hpp"
#include "results/model/host_list.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag {
namespace {

constexpr double least_share_of_peers = 0.8;
// Headers take up to a tenth on the wire, and up to a quarter on PCIe.
constexpr double least_share_of_link = 0.6;

// What the port and its adapter's PCIe link could carry, in GB/s.
double link_capacity(const RailEnd& end) {
  double gigabits = end.port->gigabits();
  const PciDevice* adapter = end.host->hardware.pci_device(end.port->pci_address);
  if (adapter != nullptr && adapter->link && adapter->link->gigatransfers > 0)
    gigabits = std::min(gigabits, adapter->link->width * adapter->link->gigatransfers);
  return gigabits / 8;
}

// What each transfer should reach. A GPU's distance from its adapter may differ from rail to rail, so GPU
// memory is compared within a rail only; the gpu-nic layer compares it with host memory.
class RailNorms {
 public:
  RailNorms(std::span<const RailTransfer> transfers, double least_gb_per_s) : least_(least_gb_per_s) {
    for (const auto& transfer : transfers) {
      if (transfer.result.outcome == RailOutcome::measured)
        rates_[kind_of(transfer)].push_back(transfer.result.gb_per_s);
    }
    for (auto& [kind, rates] : rates_) std::ranges::sort(rates, std::greater());
  }

  // Empty if it is fast enough.
  [[nodiscard]] std::string shortfall(const RailTransfer& transfer) const {
    const double rate = transfer.result.gb_per_s;
    const auto& rates = rates_.at(kind_of(transfer));
    const double usual = rates[rates.size() / 8];  // Most may be slow: one of three hosts slows two thirds.
    const double capacity = capacity_of(transfer);
    if (rate < least_share_of_peers * usual) return fmt::format("{:.4g} on others", 8 * usual);
    if (!transfer.uses_gpus() && rate < least_share_of_link * capacity)
      return fmt::format("{:.4g} that the links carry", 8 * capacity);
    return rate < least_ ? fmt::format("the minimum of {:.4g}", 8 * least_) : "";
  }

  [[nodiscard]] bool is_odd(const RailTransfer& transfer) const {
    return transfer.result.outcome == RailOutcome::broken ||
           (transfer.result.outcome == RailOutcome::measured && !shortfall(transfer).empty());
  }

 private:
  using Kind = std::pair<std::string, double>;
  static double capacity_of(const RailTransfer& transfer) {
    return std::min(link_capacity(transfer.from), link_capacity(transfer.to));
  }
  static Kind kind_of(const RailTransfer& transfer) {
    const RdmaPort& port = *transfer.from.port;
    return {transfer.uses_gpus() ? "GPU " + port.name() : port.model + port.link_layer,
            capacity_of(transfer)};
  }

  double least_;
  std::map<Kind, std::vector<double>> rates_;
};

// The transfers of one rail from one kind of memory, with each host as a place.
class RailTrials {
 public:
  void add(const RailTransfer& transfer, bool odd) {
    trials_.push_back(
        {.from = place_of(transfer.from), .to = place_of(transfer.to), .failed = odd, .over_network = true});
    sources_.push_back(&transfer);
  }

  [[nodiscard]] std::vector<Finding> findings(const RailNorms& norms) const {
    std::vector<Finding> found;
    for (const auto& cause : localise(places_, trials_)) {
      const auto rate = [&](std::size_t trial) { return sources_[trial]->result.gb_per_s; };
      Finding& finding = found.emplace_back(part_named_by(cause));
      describe(*sources_[std::ranges::min(cause.trials, {}, rate)], norms, finding);
    }
    return found;
  }

 private:
  int place_of(const RailEnd& end) {
    const auto [place, is_new] = numbers_.try_emplace(end.host, static_cast<int>(places_.size()));
    if (is_new) {
      places_.push_back({.host = place->second});
      names_.push_back(end.host->name);
    }
    return place->second;
  }

  [[nodiscard]] Finding part_named_by(const Cause& cause) const {
    std::set<int> places;
    for (const auto& candidate : cause.candidates)
      places.insert(candidate.ranks.begin(), candidate.ranks.end());
    Finding finding{.scope = Scope::ambiguous};
    for (const int place : places) finding.hosts.push_back(names_[place]);
    if (cause.candidates.size() > 1) return finding;
    finding.scope = places.size() == 1 ? Scope::host : cause.candidates.front().scope;
    finding.direction = cause.candidates.front().direction;
    return finding;
  }

  static void describe(const RailTransfer& worst, const RailNorms& norms, Finding& finding) {
    const std::string rail = worst.from.port->name();
    const std::string hosts = fold_host_names(finding.hosts);
    const bool slow = worst.result.outcome == RailOutcome::measured;
    finding.kind = slow ? FindingKind::slow : FindingKind::error;
    finding.topic = slow ? Topic::speed : Topic::other;
    const char* way = finding.scope != Scope::host           ? "among them"
                      : !finding.direction                   ? "to and from it"
                      : finding.direction == Direction::send ? "from it"
                                                             : "to it";
    finding.message = fmt::format("{}: on rail {}, writes {} {} from {} memory", hosts, rail, way,
                                  slow ? "are slow" : "fail", worst.uses_gpus() ? "GPU" : "host");
    finding.message +=
        slow ? fmt::format(": {:.4g} Gb/s, against {}", 8 * worst.result.gb_per_s, norms.shortfall(worst))
             : fmt::format(" ({})", worst.result.detail);
    finding.next_step =
        finding.scope != Scope::host
            ? fmt::format(
                  "Check the switches and routes of rail {} between {}; with more hosts, triage can tell "
                  "their ports apart.",
                  rail, hosts)
        : worst.uses_gpus()
            ? fmt::format("On {}, check the PCIe path between {} and its GPU, ACS and the IOMMU.", hosts,
                          rail)
            : fmt::format("Check the adapter, the cable and the switch port of {} on {}.", rail, hosts);
  }

  std::map<const TriagedHost*, int> numbers_;
  std::vector<std::string> names_;
  std::vector<Place> places_;
  std::vector<Trial> trials_;
  std::vector<const RailTransfer*> sources_;
};

// What is slow from host memory is slow from GPU memory too, and needs no second finding.
bool repeats(const Finding& finding, const std::vector<Finding>& earlier) {
  return std::ranges::count(earlier, finding.hosts, &Finding::hosts) > 0;
}

}  // namespace

std::vector<std::size_t> slow_transfers(std::span<const RailTransfer> transfers, double least_gb_per_s) {
  const RailNorms norms(transfers, least_gb_per_s);
  std::vector<std::size_t> odd;
  for (std::size_t i = 0; i < transfers.size(); ++i) {
    if (transfers[i].result.outcome == RailOutcome::measured && norms.is_odd(transfers[i])) odd.push_back(i);
  }
  return odd;
}

void examine_rails(std::span<const RailTransfer> transfers, double least_gb_per_s, Examination& transport) {
  const RailNorms norms(transfers, least_gb_per_s);
  std::map<std::string, std::map<bool, RailTrials>> rails;
  for (const auto& transfer : transfers) {
    const PerftestResult& result = transfer.result;
    if (result.outcome == RailOutcome::measured || result.outcome == RailOutcome::broken) {
      rails[transfer.from.port->name()][transfer.uses_gpus()].add(transfer, norms.is_odd(transfer));
    } else {
      transport.missed(fmt::format("ib_write_bw did not run from {} memory ({})",
                                   transfer.uses_gpus() ? "GPU" : "host", result.detail),
                       (result.at_server ? transfer.to : transfer.from).host->name);
    }
  }
  std::map<bool, std::size_t> counts;
  for (const auto& [rail, by_memory] : rails) {
    std::vector<Finding> findings;
    for (const auto& [gpu_memory, trials] : by_memory) {
      ++counts[gpu_memory];
      for (auto& finding : trials.findings(norms)) {
        if (!gpu_memory || !repeats(finding, findings)) findings.push_back(std::move(finding));
      }
    }
    for (auto& finding : findings) transport.found(std::move(finding));
  }
  for (const auto& [gpu_memory, count] : counts)
    transport.checked(
        fmt::format("{} both ways from {} memory", count_of(count, "rail"), gpu_memory ? "GPU" : "host"));
}

std::vector<Measurement> rail_measurements(std::span<const RailTransfer> transfers) {
  const auto name = [](const RailEnd& end) {
    return end.gpu == nullptr ? end.host->name : device_name(end.host->name, end.gpu->id);
  };
  std::vector<Measurement> measurements;
  for (const auto& transfer : transfers) {
    if (transfer.result.outcome != RailOutcome::measured) continue;
    measurements.push_back({"ib_write_bw " + transfer.from.port->name(), name(transfer.from),
                            name(transfer.to), Path::rdma, perftest_message_bytes, "mean",
                            transfer.result.gb_per_s, "GB/s"});
  }
  return measurements;
}

}  // namespace mndiag
