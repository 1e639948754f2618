#include "results/localisation/isolation.hpp"

#include <algorithm>
#include <map>

namespace mndiag::localisation {
namespace {

class Search {
 public:
  Search(std::size_t hosts, const TestGroups& test) : hosts_(hosts), test_(test) {}

  Isolation run() {
    if (hosts_ == 2) return each_alone();
    // If no pair passes there is nobody to compare with, so other pairings get a chance.
    for (std::size_t shift = 0; shift < 3 && found_.cleared.empty() && hosts_ > 2; ++shift) pair_all(shift);
    if (!found_.cleared.empty()) pair_the_rest_with_cleared();
    for (const auto& pair : failed_pairs_) {
      if (pair.size() == 2 && found_.cleared.contains(pair[0]) && found_.cleared.contains(pair[1]))
        found_.links.push_back(pair);
    }
    return found_;
  }

 private:
  std::vector<GroupResult> round(const std::vector<HostGroup>& groups) {
    ++found_.rounds;
    auto results = test_(groups);
    for (std::size_t i = 0; i < groups.size(); ++i) {
      if (results[i] == GroupResult::passed) found_.cleared.insert(groups[i].begin(), groups[i].end());
      if (results[i] == GroupResult::failed) found_.any_failed = true;
    }
    return results;
  }

  // Passing alone says nothing about a host's network, so it clears nobody.
  Isolation each_alone() {
    const auto results = round({{0}, {1}});
    found_.cleared.clear();
    for (const std::size_t host : {0, 1}) {
      if (results[host] == GroupResult::failed && results[1 - host] == GroupResult::passed)
        found_.culprits.insert(host);
    }
    return found_;
  }

  void pair_all(std::size_t shift) {
    std::vector<HostGroup> pairs;
    for (std::size_t first = 0; first + 1 < hosts_; first += 2)
      pairs.push_back({(first + shift) % hosts_, (first + 1 + shift) % hosts_});
    // With enough hosts to spare, an odd one joins the last pair instead of waiting for a round of its own.
    if (hosts_ % 2 == 1 && hosts_ > 5) pairs.back().push_back((hosts_ - 1 + shift) % hosts_);
    const auto results = round(pairs);
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      if (results[i] == GroupResult::failed) failed_pairs_.push_back(pairs[i]);
    }
  }

  void pair_the_rest_with_cleared() {
    const std::vector<std::size_t> good(found_.cleared.begin(), found_.cleared.end());
    std::vector<std::size_t> rest;
    for (std::size_t host = 0; host < hosts_; ++host) {
      if (!found_.cleared.contains(host)) rest.push_back(host);
    }
    // A host that has failed with only one partner may just have a bad link to it, so it gets a second.
    std::map<std::size_t, std::set<std::size_t>> failed_with;
    for (const auto& pair : failed_pairs_) {
      for (std::size_t i = 0; i < pair.size(); ++i) failed_with[pair[i]].insert(pair[(i + 1) % pair.size()]);
    }
    while (!rest.empty()) {
      std::vector<HostGroup> pairs;
      std::set<std::size_t> taken;
      std::erase_if(rest, [&](std::size_t host) {
        const auto untried = [&](std::size_t partner) { return !failed_with[host].contains(partner); };
        const auto partner = std::ranges::find_if(
            good, [&](std::size_t other) { return untried(other) && !taken.contains(other); });
        if (partner != good.end()) pairs.push_back({host, *taken.insert(*partner).first});
        return partner != good.end() || std::ranges::none_of(good, untried);
      });
      const auto results = pairs.empty() ? std::vector<GroupResult>{} : round(pairs);
      for (std::size_t i = 0; i < pairs.size(); ++i) {
        const std::size_t host = pairs[i][0];
        if (results[i] != GroupResult::failed) continue;
        failed_with[host].insert(pairs[i][1]);
        failed_pairs_.push_back(pairs[i]);
        if (failed_with[host].size() < 2) rest.push_back(host);
      }
    }
    for (const auto& [host, partners] : failed_with) {
      const bool with_a_good_one =
          std::ranges::any_of(partners, [&](std::size_t other) { return found_.cleared.contains(other); });
      if (!found_.cleared.contains(host) && partners.size() >= 2 && with_a_good_one)
        found_.culprits.insert(host);
    }
  }

  std::size_t hosts_;
  const TestGroups& test_;
  Isolation found_;
  std::vector<HostGroup> failed_pairs_;
};

}  // namespace

Isolation isolate_hosts(std::size_t hosts, const TestGroups& test) { return Search(hosts, test).run(); }

}  // namespace mndiag::localisation
