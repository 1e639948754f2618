#include "orchestrator/operations/doctor/checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/ranges.hpp"

namespace mndiag::checks {

Check passed(std::string message) { return {.status = Status::Pass, .message = std::move(message)}; }

Check warned(std::string message, std::string next_step) {
  return {.status = Status::Pass,
          .message = std::move(message),
          .next_step = std::move(next_step),
          .warning = true};
}

Check failed(std::string message, std::string next_step) {
  return {.status = Status::Fail, .message = std::move(message), .next_step = std::move(next_step)};
}

Check skipped(std::string_view reason) {
  return {.status = Status::Skip, .message = fmt::format("not checked: {}", reason)};
}

Results for_each_host(const Checkup& found, const std::function<Check(const Examined&)>& check) {
  Results results;
  for (const auto& host : found.hosts) {
    results.push_back(host.problem      ? skipped("mndiag is not running there")
                      : !host.inventory ? skipped("the host gave no inventory")
                      : !host.setup     ? skipped(host.setup_error)
                                        : check(host));
  }
  return results;
}

void Tally::add(const std::string& value, const std::string& host) {
  if (!value.empty()) hosts_[value].push_back(host);
}

std::string Tally::rival_of(const std::string& value) const {
  const auto [known, is_new] = rivals_.try_emplace(value);
  if (!is_new) return known->second;
  const auto rival = std::ranges::max_element(
      hosts_, {}, [&](const auto& group) { return group.first == value ? 0 : group.second.size(); });
  if (hosts_.contains(value) && rival->first != value && rival->second.size() >= hosts_.at(value).size())
    known->second = fmt::format("{} on {}", rival->first, fold_host_names(rival->second));
  return known->second;
}

}  // namespace mndiag::checks
