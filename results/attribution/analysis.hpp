#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "results/attribution/attribution.hpp"
#include "results/attribution/rule_set.hpp"
#include "results/model/topology.hpp"

namespace mndiag::attribution {

// A time that a user typed. Without a zone it is in the logs' own local time.
struct UserTime {
  std::int64_t seconds = 0;  // Since 1970: in UTC if `zoned`, otherwise as the wall clock read.
  bool zoned = true;
  MNDIAG_FIELDS(seconds, zoned)
};

// Takes 2026-03-27T14:55:41+01:00 and its shorter and looser spellings, "Mar 27 14:55", "14:55", "@EPOCH",
// "now", "today", "yesterday", "-2h" and "90 minutes ago". Throws a usage failure that names `option`.
UserTime parse_user_time(std::string_view text, std::string_view option,
                         std::chrono::system_clock::time_point now = std::chrono::system_clock::now());
// Seconds since 1970 in UTC, taking a time without a zone to be in this machine's.
std::int64_t epoch_seconds(const UserTime& time);

// Which attempt to explain. What is left out is taken from the logs.
struct AttemptScope {
  std::vector<std::string> hosts;
  std::optional<UserTime> since;
  std::optional<UserTime> until;
  std::string job_id;
  MNDIAG_FIELDS(hosts, since, until, job_id)
};

struct HostClock {
  std::optional<double> boot_time;  // Seconds since 1970 by the host's own clock; dates uptime stamps.
  std::optional<int> utc_offset_s;  // Of its local time: 3600 for +01:00.
  double skew_s = 0;                // How far its clock is ahead of the true time.
  MNDIAG_FIELDS(boot_time, utc_offset_s, skew_s)
};

// Something that is known without a log. It counts like a line that its rule has matched.
struct Fact {
  std::string rule;
  std::string text;  // What is cited. Saved in a file, it must be a line that the rule matches.
  std::string host;
  std::string peer;
  std::string device;
  std::string detail;
  std::optional<int> rank;
  std::optional<int> pid;
};

// What the logs so far show of a failure.
struct FailureSigns {
  // The job's output holds a line that a job does not survive, or a host in scope logged a fatal fault.
  bool is_fatal = false;
  bool has_exit = false;   // A process is said to have ended.
  bool has_error = false;  // There is more than srun's word of that.
  bool is_of_a_rank = false;
  bool timed_out = false;
};

// The evidence about one attempt. Sources and facts may come in any order, which never changes the answer.
// Memory stays bounded however much is added. One thread at a time may use it.
class Analysis {
 public:
  explicit Analysis(RuleSet rules = {}, AttemptScope scope = {});
  Analysis(Analysis&&) noexcept;
  Analysis& operator=(Analysis&&) noexcept;
  ~Analysis();

  // A file, a folder, an archive or compressed file, or "-" for standard input. What cannot be read is
  // recorded, not thrown.
  void add_path(const std::string& path);
  // A whole source, which may be a dump. `host` is whose log it is, for lines that do not say; leave it empty
  // for a job's output. Adding to a name again continues that source on a new line.
  void add_text(const std::string& name, std::string_view text, const std::string& host = "");
  // The next bytes of a growing source. A last line without its end waits for more, or for end_source.
  void append(const std::string& name, std::string_view chunk, const std::string& host = "");
  void end_source(const std::string& name);
  // `name` is a source that has only facts.
  void add_fact(const std::string& name, const Fact& fact, const std::string& host = "");
  void add_unreadable(const std::string& name, const std::string& reason);
  // Its rank is then not taken for one that left no dump.
  void add_unreadable_dump(const std::string& name, const std::string& reason);

  // What the scheduler or a watcher knows; it overrules the logs' own account of the outcome.
  void set_outcome(JobOutcome outcome);
  void set_clock(const std::string& host, const HostClock& clock);
  // An address, or another name, of a host.
  void add_address(const std::string& address, const std::string& host);
  // Called between blocks while add_path reads; it may throw to stop the reading.
  void on_progress(std::function<void()> check);

  // Drops the dumps and RAS reports, as when the job has gone on after them.
  void forget_hang();

  // Cheap when nothing new has matched.
  [[nodiscard]] const FailureSigns& signs() const;
  // The answer from what has been added so far. With the network's map, it may be a switch.
  [[nodiscard]] Attribution attribution(const Topology& map = {}) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mndiag::attribution
