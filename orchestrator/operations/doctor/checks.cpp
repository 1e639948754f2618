#include "orchestrator/operations/doctor/checks.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace mndiag::doctor {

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

Check coded(FaultCode code, Check check) {
  check.code = code;
  return check;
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

}  // namespace mndiag::doctor
