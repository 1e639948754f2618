#include "orchestrator/operations/attribute/attempts.hpp"

#include <fmt/format.h>

#include <random>

#include "results/model/text.hpp"

namespace mndiag::attribution {
namespace {

std::string new_attempt_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

// Each host may have a source of the same name.
std::string source_name(const LogObservation& observation) {
  return observation.host.empty() ? observation.source : observation.host + ":" + observation.source;
}

}  // namespace

Attempts::Attempts(RuleSet rules, const RestLimits& limits, Now now)
    : rules_(std::move(rules)), limits_(limits), now_(std::move(now)) {}

Json Attempts::create(AttemptScope scope) {
  const auto lock = lock_and_expire();
  if (attempts_.size() >= limits_.attempts) {
    throw RestError(429, fmt::format("there are {} already, which is the limit; delete one",
                                     count_of(attempts_.size(), "attempt")));
  }
  const auto attempt = std::make_shared<Attempt>();
  attempt->id = new_attempt_id();
  attempt->job_id = scope.job_id;
  attempt->created = std::chrono::system_clock::now();
  attempt->expires = now_() + std::chrono::duration_cast<os::Clock::duration>(limits_.age);
  attempt->analysis.emplace(rules_, std::move(scope));
  attempts_[attempt->id] = attempt;
  return description(*attempt);
}

Json Attempts::describe(const std::string& id) {
  const auto lock = lock_and_expire();
  return description(*find(id));
}

Json Attempts::add(const std::string& id, const std::vector<LogObservation>& observations,
                   std::optional<JobOutcome> outcome) {
  auto lock = lock_and_expire();
  const auto attempt = find(id);
  admit(*attempt, observations);
  Json described = description(*attempt);
  lock.unlock();

  const std::scoped_lock analysing(attempt->analysis_mutex);
  for (const auto& observation : observations)
    attempt->analysis->add_text(source_name(observation), observation.text, observation.host);
  if (outcome) attempt->analysis->set_outcome(*outcome);
  return described;
}

Json Attempts::list() {
  const auto lock = lock_and_expire();
  Json all = Json::array();
  for (const auto& entry : attempts_) all.push_back(description(*entry.second));
  return all;
}

Attribution Attempts::attribution(const std::string& id) {
  auto lock = lock_and_expire();
  const auto attempt = find(id);
  lock.unlock();
  const std::scoped_lock analysing(attempt->analysis_mutex);
  return attempt->analysis->attribution();
}

void Attempts::remove(const std::string& id) {
  const auto lock = lock_and_expire();
  attempts_.erase(find(id)->id);
}

void Attempts::remove_expired() { lock_and_expire().unlock(); }

std::shared_ptr<Attempts::Attempt> Attempts::find(const std::string& id) {
  const auto found = attempts_.find(id);
  if (found != attempts_.end()) return found->second;
  throw RestError(404, fmt::format("there is no attempt {}; it may have expired", quote(id)));
}

void Attempts::admit(Attempt& attempt, const std::vector<LogObservation>& observations) const {
  std::size_t bytes = 0;
  std::set<std::string> new_sources;
  for (const auto& observation : observations) {
    bytes += observation.text.size();
    if (!attempt.sources.contains(source_name(observation))) new_sources.insert(source_name(observation));
  }
  std::size_t total = bytes;
  for (const auto& entry : attempts_) total += entry.second->bytes;
  if (attempt.bytes + bytes > limits_.attempt_bytes)
    throw RestError(413, fmt::format("an attempt may have {} bytes of logs", limits_.attempt_bytes));
  if (attempt.sources.size() + new_sources.size() > limits_.sources)
    throw RestError(413, fmt::format("an attempt may have {}", count_of(limits_.sources, "source")));
  if (total > limits_.total_bytes) {
    throw RestError(
        429, fmt::format("all attempts together may have {} bytes of logs; delete one", limits_.total_bytes));
  }
  attempt.bytes += bytes;
  attempt.sources.merge(new_sources);
}

Json Attempts::description(const Attempt& attempt) const {
  return {
      {"id", attempt.id},
      {"job_id", attempt.job_id.empty() ? Json() : Json(attempt.job_id)},
      {"created", utc_text(attempt.created)},
      {"expires", utc_text(attempt.created + std::chrono::duration_cast<std::chrono::seconds>(limits_.age))},
      {"sources", attempt.sources.size()},
      {"bytes", attempt.bytes}};
}

std::unique_lock<std::mutex> Attempts::lock_and_expire() {
  std::unique_lock lock(mutex_);
  std::erase_if(attempts_, [now = now_()](const auto& entry) { return entry.second->expires <= now; });
  return lock;
}

}  // namespace mndiag::attribution
