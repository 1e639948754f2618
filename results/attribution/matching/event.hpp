// What is kept of the logs.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "results/attribution/hangs/ras_report.hpp"
#include "results/attribution/matching/rule.hpp"
#include "results/attribution/reading/job_table.hpp"
#include "results/logs/stamp.hpp"

namespace mndiag::attribution {

struct StampedLine {
  std::uint64_t line = 0;  // Zero for none.
  Stamp stamp;
};

// A file, a member of an archive, or a stream.
struct LogSource {
  std::string name;
  std::string given_host;
  std::set<std::string> header_hosts;  // Up to two of those that system-log headers name.
  bool has_text = false;
  bool is_dump = false;  // Of the Flight Recorder; its name ends with a rank.
  StampedLine first_dated;
  StampedLine last_dated;
  Stamp last_with_year;
  std::optional<double> last_uptime;
  StampedLine last_progress;    // The last that shows the job at work.
  std::uint64_t stretches = 0;  // Grows when the job is seen to make progress or to start anew.
  std::deque<JobRow> job_rows;
  std::unique_ptr<RasReport> ras;
  std::uint64_t unread_job_row = 0;  // The line of the first that made no sense.
};

// One or more lines of a source that say the same within a minute. All but `count` and the values are the
// first's.
struct Event {
  const Rule* rule = nullptr;
  const LogSource* source = nullptr;
  std::uint64_t line = 0;
  std::uint64_t count = 1;
  std::uint64_t stretch = 0;  // The source's count at this line, which keeps repeats apart.
  std::string text;
  Stamp stamp;

  std::string host;
  std::string peer;
  std::string address;
  std::string device;
  std::string detail;
  std::string job;
  std::string tasks;  // Those on `host`, as 0-3,7.
  std::optional<int> rank;
  std::optional<int> local_rank;
  std::optional<int> ranks;
  std::optional<int> task;
  std::optional<int> pid;
  std::optional<int> exit;
  double timeout_s = 0;  // How long before the line the trouble began.
  std::optional<double> least_value;
  std::optional<double> greatest_value;
  bool by_sigkill = false;
  bool chained = false;  // An exception that was raised because of the one before.
  bool relayed = false;  // Another process than `rank` printed it.

  bool injected = false;
  int xid = 0;
  std::string_view reading;
  std::string_view catalog_action;
};

// Merges repeats, and stays within a budget by thinning only the most numerous kinds of event, oldest first.
// What it holds in the end does not depend on the order of the sources.
class EventStore {
 public:
  explicit EventStore(std::size_t budget = 80'000) : budget_(budget), most_of_a_kind_(budget) {}

  void add(Event event);
  [[nodiscard]] std::vector<const Event*> events() const;
  [[nodiscard]] bool thinned() const { return thinned_; }

 private:
  struct NewestFirst {
    bool operator()(const Event& a, const Event& b) const;
  };
  using Kind = std::tuple<const LogSource*, const Rule*, int>;
  using Events = std::set<Event, NewestFirst>;

  void thin(Events& events);

  std::map<Kind, Events> kinds_;
  std::size_t budget_;
  std::size_t most_of_a_kind_;
  std::size_t size_ = 0;
  bool thinned_ = false;
};

}  // namespace mndiag::attribution
