// The attempts that the REST service holds, in memory.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "orchestrator/system/descriptor.hpp"
#include "results/attribution/analysis.hpp"
#include "results/model/json.hpp"

namespace mndiag::attribution {

struct RestLimits {
  std::size_t header_bytes = std::size_t{32} << 10U;
  os::Seconds header_time{10};
  std::size_t request_bytes = std::size_t{16} << 20U;
  os::Seconds body_time{60};  // Of a request, and again of its reply.
  std::size_t attempt_bytes = std::size_t{256} << 20U;
  std::size_t total_bytes = std::size_t{4} << 30U;
  std::size_t sources = 65536;  // Of one attempt.
  std::size_t attempts = 64;
  os::Seconds age = std::chrono::hours(24);
};

// A request that is refused, with HTTP's status for it.
class RestError : public std::runtime_error {
 public:
  RestError(int http_status, const std::string& message) : std::runtime_error(message), status(http_status) {}
  int status;
};

struct LogObservation {
  std::string source;
  std::string host;
  std::string text;
};

// Any thread may call these. They throw RestError, and then have changed nothing.
class Attempts {
 public:
  using Now = std::function<os::Clock::time_point()>;
  Attempts(RuleSet rules, const RestLimits& limits, Now now = os::Clock::now);

  // These three return the attempt's description.
  Json create(AttemptScope scope);
  Json describe(const std::string& id);
  Json add(const std::string& id, const std::vector<LogObservation>& observations,
           std::optional<JobOutcome> outcome);

  Json list();
  Attribution attribution(const std::string& id);
  void remove(const std::string& id);
  void remove_expired();

 private:
  struct Attempt {
    std::string id;
    std::string job_id;
    std::chrono::system_clock::time_point created;
    os::Clock::time_point expires;
    std::size_t bytes = 0;
    std::set<std::string> sources;

    std::mutex analysis_mutex;  // The rest is guarded by that of the Attempts.
    std::optional<Analysis> analysis;
  };

  // These need the lock.
  std::shared_ptr<Attempt> find(const std::string& id);
  void admit(Attempt& attempt, const std::vector<LogObservation>& observations) const;
  [[nodiscard]] Json description(const Attempt& attempt) const;
  [[nodiscard]] std::unique_lock<std::mutex> lock_and_expire();

  RuleSet rules_;
  RestLimits limits_;
  Now now_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Attempt>> attempts_;
};

}  // namespace mndiag::attribution
