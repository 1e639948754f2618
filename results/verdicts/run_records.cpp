#include "results/verdicts/run_records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "results/model/host_list.hpp"

namespace mndiag::verdicts {

RunRecords::RunRecords(const Plan& plan, std::span<const Record> records) : plan_(plan) {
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

std::vector<Ranks> RunRecords::by_host(const Ranks& ranks) const {
  std::map<std::size_t, Ranks> groups;
  for (const int rank : ranks) groups[(*this)[rank].host_number].push_back(rank);
  std::vector<Ranks> result;
  for (auto& group : groups) result.push_back(std::move(group.second));
  return result;
}

std::string RunRecords::name(int rank) const {
  return device_name((*this)[rank].host->name, (*this)[rank].info->id);
}

std::vector<std::string> RunRecords::names(Ranks ranks) const {
  std::ranges::sort(ranks);
  std::vector<std::string> all;
  for (const int rank : ranks) all.push_back(name(rank));
  return all;
}

std::string RunRecords::describe(const Ranks& ranks) const {
  return describe_devices(names(ranks), plan_.backend);
}

}  // namespace mndiag::verdicts
