#include "results/model/failure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "results/model/text.hpp"

namespace mndiag {

Failure failure_from(std::vector<Problem> problems) {
  std::ranges::stable_sort(problems, {}, &Problem::stage);
  Failure failure{.stage = problems.at(0).stage};

  std::vector<std::string> messages;
  std::map<std::string, std::vector<std::string>> hosts_by_message;
  std::vector<std::string> next_steps;
  std::set<std::string> seen_hosts;
  std::set<std::string> seen_steps;
  for (const auto& problem : problems) {
    const auto [sharing, is_new] = hosts_by_message.try_emplace(problem.message);
    if (is_new) messages.push_back(problem.message);
    if (!problem.host.empty()) sharing->second.push_back(problem.host);
    if (!problem.host.empty() && seen_hosts.insert(problem.host).second)
      failure.hosts.push_back(problem.host);
    if (!problem.next_step.empty() && seen_steps.insert(problem.next_step).second) {
      next_steps.push_back(problem.next_step);
    }
  }
  for (auto& message : messages) {
    const auto& hosts = hosts_by_message[message];
    if (!hosts.empty()) message = fmt::format("{}: {}", join(hosts, ", "), message);
  }
  failure.message = join(messages, "\n");
  failure.next_step = join(next_steps, "\n");
  failure.problems = std::move(problems);
  return failure;
}

Failure interruption_by(int signal) {
  Failure failure = failure_from(
      {{Stage::signal, "", fmt::format("interrupted by signal {} ({})", signal, strsignal(signal)),
        "Run the command again for a result."}});
  failure.signal = signal;
  return failure;
}

int exit_status(const Failure& failure) {
  if (failure.stage == Stage::usage) return 2;
  if (failure.stage == Stage::signal) return 128 + failure.signal;
  return 10 + static_cast<int>(failure.stage) - static_cast<int>(Stage::connection);
}

void throw_usage(std::string message, std::string next_step) {
  throw CannotProceed(Stage::usage, std::move(message), std::move(next_step));
}

}  // namespace mndiag
