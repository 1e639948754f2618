#include "results/verdicts/evidence.hpp"

#include <fmt/format.h>

#include <map>

#include "results/model/host_list.hpp"

namespace mndiag {

Evidence::Evidence(const Plan& plan, std::span<const Record> records) : plan_(plan) {
  for (std::size_t number = 0; number < plan.hosts.size(); ++number) {
    for (const auto& device : plan.hosts[number].inventory.devices) {
      Subject& subject = subjects_.emplace_back();
      subject.rank = static_cast<int>(subjects_.size()) - 1;
      subject.host_number = number;
      subject.host = &plan.hosts[number];
      subject.info = &device;
    }
  }
  for (const auto& record : records) {
    if (is_rank(record.rank)) subjects_[record.rank].add(record.observed);
  }
}

std::vector<Ranks> Evidence::by_host(const Ranks& ranks) const {
  std::map<std::size_t, Ranks> groups;
  for (const int rank : ranks) groups[(*this)[rank].host_number].push_back(rank);
  std::vector<Ranks> result;
  for (auto& group : groups) result.push_back(std::move(group.second));
  return result;
}

std::string Evidence::name(int rank) const {
  return device_name((*this)[rank].host->name, (*this)[rank].info->id);
}

std::string Evidence::describe(const Ranks& ranks) const {
  if (ranks.size() == 1) {
    const Subject& subject = (*this)[ranks.front()];
    return fmt::format("{} {} {}", subject.host->name, device_noun(plan_.backend), subject.info->id);
  }
  std::vector<std::string> names;
  for (const int rank : ranks) names.push_back(name(rank));
  // It is repeated for each device, so it must not grow with their number.
  const std::string folded = fold_device_names(names);
  return folded.size() <= 200 ? folded : fmt::format("{} {}s", ranks.size(), device_noun(plan_.backend));
}

}  // namespace mndiag
