#include "orchestrator/agent/snapshot/host_logs.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "orchestrator/agent/snapshot/log_excerpt.hpp"
#include "orchestrator/agent/snapshot/log_readers.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();

std::string pattern_of_keywords(const std::vector<std::string>& keywords) {
  std::string pattern = "(?i)NVRM|SXid";
  for (const auto& keyword : keywords) pattern += "|" + RE2::QuoteMeta(keyword);
  return pattern;
}

class HostLogs {
 public:
  HostLogs(std::filesystem::path root, const SnapshotQuestion& question, os::Clock::time_point deadline,
           HostSnapshot& snapshot)
      : root_(std::move(root)),
        question_(question),
        deadline_(deadline),
        snapshot_(snapshot),
        keywords_(pattern_of_keywords(question.keywords), RE2::Latin1) {}

  void read_window(double since, double until) {
    since_ = since;
    until_ = until;
    read_system_logs();
    read_daemon_log("fabricmanager", "fabricmanager.log", "nv-fabricmanager");
    read_daemon_log("imex", "nvidia-imex.log", "nvidia-imex");
  }

  // Only context, so what is missing here is no gap.
  void read_driver_messages_before_window() {
    before_window_ = true;
    until_ = std::nextafter(since_, 0);
    since_ = std::floor(snapshot_.booted);
    if (since_ < until_) read_system_logs();
  }

  void finish() {
    for (const auto& [name, excerpt] : excerpts_) {
      snapshot_.logs.push_back({name, excerpt.text()});
      const std::size_t lost =
          excerpt.dropped(true) + (question_.keywords.empty() ? excerpt.dropped(false) : 0);
      if (lost > 0)
        snapshot_.gaps.push_back(
            fmt::format("{} from the middle of the {} log did not fit", count_of(lost, "line"), name));
    }
  }

 private:
  using Reader = LogReading (*)(const std::filesystem::path&, const LogQuery&);

  // The journal comes first, since it has the true time of each message, and those of earlier boots. The
  // ring buffer has stamps that drift, and syslog's files fill in what is older than either.
  void read_system_logs() {
    refusals_.clear();
    const LogReading journal = read("journal", read_journal, root_, [&](const LogEntry& entry) {
      keep(entry.program == "kernel" ? "kernel" : "journal", entry);
    });
    const LogReading kernel = journal.readable ? journal
                                               : read("ring", read_kernel_ring, root_ / "dev/kmsg",
                                                      [&](const LogEntry& entry) { keep("kernel", entry); });
    const bool is_polled_again = !question_.cursor.empty();
    if (journal.readable && (is_polled_again || journal.reaches_back_to <= since_)) return;
    const double kernel_from = !kernel.readable ? never : is_polled_again ? 0 : kernel.reaches_back_to;
    const bool has_kernel_file = read_syslog(kernel_from, journal.readable ? kernel_from : never);
    if (has_kernel_file || kernel_from <= since_) return;
    note_gap(kernel.readable ? fmt::format("the kernel's log goes back only to {}", local_stamp(kernel_from))
                             : "the kernel's log cannot be read" +
                                   (refusals_.empty() ? "" : " (" + join(refusals_, "; ") + ")"));
  }

  // Takes what is older than the two times. Returns whether a file with the kernel's messages was readable.
  bool read_syslog(double kernel_from, double daemons_from) {
    const auto take_kernel = [&](const LogEntry& entry) {
      if (entry.program == "kernel" && entry.time < kernel_from - 1) keep("kernel", entry);
    };
    const bool has_own_file = kernel_from > since_ && read_file("kern.log", take_kernel);
    const auto take = [&](const LogEntry& entry) {
      if (!has_own_file) take_kernel(entry);
      if (concerns_jobs(entry.program) && entry.time < daemons_from - 1) keep("syslog", entry);
    };
    return read_file("syslog", take) || read_file("messages", take) || has_own_file;
  }

  void read_daemon_log(const char* name, const char* file, std::string_view program) {
    refusals_.clear();
    if (read_file(file, [&](const LogEntry& entry) { keep(name, {entry.time, program, entry.message}); }))
      return;
    for (const auto& refusal : refusals_) note_gap(refusal);
  }

  bool read_file(const std::string& name, const std::function<void(const LogEntry&)>& take) {
    return read(name, read_log_file, root_ / "var/log" / name, take).readable;
  }

  LogReading read(const std::string& source, Reader reader, const std::filesystem::path& path,
                  const std::function<void(const LogEntry&)>& take) {
    const auto known = question_.cursor.find(source);
    const std::string cursor = known == question_.cursor.end() ? "" : known->second;
    LogReading reading = reader(path, {since_, until_, cursor, deadline_, take});
    if (!reading.problem.empty() && reading.readable) note_gap(reading.problem);
    if (!reading.problem.empty() && !reading.readable) refusals_.push_back(reading.problem);
    if (question_.follow && !before_window_ && (reading.readable || !cursor.empty()))
      snapshot_.cursor[source] = reading.cursor.empty() ? cursor : reading.cursor;
    return reading;
  }

  void keep(const char* log, const LogEntry& entry) {
    constexpr std::size_t longest_message = 2000;
    if (before_window_ && !contains(entry.message, "NVRM: Xid") && !contains(entry.message, "SXid") &&
        !contains(entry.message, "NVRM: GPU") && !contains(entry.message, "NVRM: loading"))
      return;
    std::string message(entry.message.substr(0, longest_message));
    std::ranges::replace(message, '\t', ' ');
    excerpts_[log].add(entry.time,
                       printable(fmt::format("{} {} {}: {}", local_stamp(entry.time), snapshot_.hostname,
                                             entry.program.substr(0, 64), message)),
                       RE2::PartialMatch(message, keywords_));
  }

  void note_gap(std::string gap) {
    if (!before_window_) snapshot_.gaps.push_back(std::move(gap));
  }

  std::filesystem::path root_;
  const SnapshotQuestion& question_;
  os::Clock::time_point deadline_;
  HostSnapshot& snapshot_;
  RE2 keywords_;
  double since_ = 0;
  double until_ = never;
  bool before_window_ = false;
  std::vector<std::string> refusals_;
  std::map<std::string, LogExcerpt> excerpts_;
};

}  // namespace

void read_host_logs(const std::filesystem::path& root, const SnapshotQuestion& question,
                    os::Clock::time_point deadline, HostSnapshot& snapshot) {
  // A clock that is ahead looks like a question that was slow on its way, so the window only ever grows.
  const double ahead = question.asked > 0 ? snapshot.now - question.asked : 0;
  HostLogs logs(root, question, deadline, snapshot);
  logs.read_window(question.since + std::min(ahead, 0.0),
                   question.until.value_or(never) + std::max(ahead, 0.0));
  if (question.earlier_xids && question.cursor.empty()) logs.read_driver_messages_before_window();
  logs.finish();
}

}  // namespace mndiag::agent
