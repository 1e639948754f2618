#include "workloads/catalogue/patterns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "results/model/failure.hpp"

namespace mndiag::catalogue {
namespace {

class PatternBuilder {
 public:
  PatternBuilder(const TestCase& test, const Layout& layout)
      : test_(test), layout_(layout), n_(static_cast<int>(layout.racks.size())) {
    std::map<int, std::vector<int>> by_number;
    for (int rank = 0; rank < n_; ++rank) by_number[layout.racks[rank]].push_back(rank);
    for (auto& rack : by_number) racks_.push_back(std::move(rack.second));
  }

  std::vector<Round> build() {
    if (n_ < 2) return {};
    switch (test_.shape) {
      case Shape::each_pair: ring_pairs(in_order(), -1); break;
      case Shape::sampled_pairs: ring_pairs(shuffled(in_order()), layout_.sampled_pairs); break;
      case Shape::ring_check: ring_pairs(in_order(), std::int64_t{2} * n_); break;
      case Shape::along_rails: along_rails(); break;
      case Shape::mapped_apart:
      case Shape::mapped_together: break;
      case Shape::disjoint_pairs: disjoint_pairs(); break;
      case Shape::gpu_to_rack: gpu_to_rack(); break;
      case Shape::bisect: shift(in_order(), n_ / 2, Flow{0}); break;
      case Shape::random_bisect: shift(shuffled(in_order()), n_ / 2, Flow{0}); break;
      case Shape::random_ring: shift(shuffled(in_order()), 1, Flow{0}); break;
      case Shape::rack_to_rack: rack_to_rack(); break;
      case Shape::shifts:
        for (int distance = 1; distance < n_; ++distance) shift(in_order(), distance, std::nullopt);
        break;
      case Shape::all_to_each:
        for (const int target : in_order()) all_to(target);
        break;
      case Shape::all_to_each_rack:
        for (const auto& rack : racks_) all_to(rack.front());
        break;
      case Shape::each_issues:
        for (const int issuer : in_order()) start_round(std::nullopt).add({issuer});
        break;
      case Shape::all_issue:
        start_round(Flow{0});
        for (const int issuer : in_order()) add({issuer});
        break;
    }
    return std::move(rounds_);
  }

 private:
  PatternBuilder& start_round(std::optional<Flow> total) {
    rounds_.push_back({{}, total});
    return *this;
  }

  void add(Flow flow) {
    rounds_.back().flows.push_back(flow);
    if (test_.both_ways) rounds_.back().flows.push_back({flow.to, flow.from});
    if ((flows_ += test_.both_ways ? 2 : 1) <= max_flows_per_case) return;
    throw_usage(
        fmt::format("{} on {} devices is past the limit of {} transfers", test_.name, n_, max_flows_per_case),
        "Test the hosts in smaller groups.");
  }

  // Returns whether the pair is new.
  bool add_pair_alone(int from, int to) {
    if (!pairs_.insert(test_.both_ways ? Flow{std::min(from, to), std::max(from, to)} : Flow{from, to})
             .second)
      return false;
    start_round(test_.both_ways ? std::optional(Flow{from, to}) : std::nullopt).add({from, to});
    return true;
  }

  // Around the ring, then around it in steps of two, and so on. The first lap has every rank send and receive
  // once.
  void ring_pairs(const std::vector<int>& ring, std::int64_t wanted) {
    for (int step = 1; step < n_; ++step) {
      for (int place = 0; place < n_ && wanted != 0; ++place) {
        if (add_pair_alone(ring[place], ring[(place + step) % n_])) --wanted;
      }
      if (wanted == 0) return;
    }
  }

  // Each device sends to the one of the same id on the next host, and so through its own adapter.
  void along_rails() {
    std::map<int, std::vector<int>> rails;
    for (int rank = 0; rank < std::ssize(layout_.device_ids); ++rank)
      rails[layout_.device_ids[rank]].push_back(rank);
    for (const auto& [id, ranks] : rails) {
      for (std::size_t place = 0; ranks.size() > 1 && place < ranks.size(); ++place)
        add_pair_alone(ranks[place], ranks[(place + 1) % ranks.size()]);
    }
  }

  // A round-robin tournament: one seat stays, and the others turn.
  void disjoint_pairs() {
    const int turning = n_ % 2 == 0 ? n_ - 1 : n_;
    for (int turn = 0; turn < turning; ++turn) {
      start_round(std::nullopt);
      if (turning < n_) add({turn, turning});
      for (int offset = 1; offset <= turning / 2; ++offset)
        add({(turn + offset) % turning, (turn - offset + turning) % turning});
    }
  }

  // Each rank takes the next few of each shuffled rack, so every rank receives about as often as it sends.
  void gpu_to_rack() {
    constexpr std::size_t samples = 3;
    for (const auto& members : racks_) {
      const std::vector<int> rack = shuffled(members);
      std::size_t next = 0;
      for (const int sender : in_order()) {
        for (std::size_t tried = 0, taken = 0; tried < rack.size() && taken < samples; ++tried) {
          const int receiver = rack[next++ % rack.size()];
          if (receiver == sender) continue;
          add_pair_alone(sender, receiver);
          ++taken;
        }
      }
    }
  }

  void shift(const std::vector<int>& ring, int distance, std::optional<Flow> total) {
    start_round(total);
    for (int place = 0; place < n_; ++place) add({ring[place], ring[(place + distance) % n_]});
  }

  void all_to(int target) {
    start_round(Flow{target});
    for (const int other : in_order()) {
      if (other != target) add(test_.method.read ? Flow{target, other} : Flow{other, target});
    }
  }

  void rack_to_rack() {
    for (const auto& from : racks_) {
      for (const auto& to : racks_) {
        if (&from == &to || (test_.both_ways && &from > &to)) continue;
        start_round(Flow{from.front(), to.front()});
        for (std::size_t place = 0; place < std::min(from.size(), to.size()); ++place)
          add({from[place], to[place]});
      }
    }
  }

  [[nodiscard]] std::vector<int> in_order() const {
    std::vector<int> ranks(n_);
    std::iota(ranks.begin(), ranks.end(), 0);
    return ranks;
  }

  std::vector<int> shuffled(std::vector<int> ranks) {
    std::ranges::shuffle(ranks, random_);
    return ranks;
  }

  const TestCase& test_;
  const Layout& layout_;
  int n_;
  std::vector<std::vector<int>> racks_;
  std::mt19937 random_;
  std::set<Flow> pairs_;
  std::int64_t flows_ = 0;
  std::vector<Round> rounds_;
};

}  // namespace

std::vector<Round> rounds_of(const TestCase& test, const Layout& layout) {
  return PatternBuilder(test, layout).build();
}

bool runs_alone(Shape shape) {
  return shape == Shape::each_pair || shape == Shape::sampled_pairs || shape == Shape::gpu_to_rack ||
         shape == Shape::ring_check || shape == Shape::along_rails || shape == Shape::mapped_apart;
}

}  // namespace mndiag::catalogue
