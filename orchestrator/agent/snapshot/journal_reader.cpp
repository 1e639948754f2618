#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "orchestrator/agent/snapshot/line_reader.hpp"
#include "orchestrator/agent/snapshot/log_readers.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {
namespace {

// As they sign their messages. A name from the kernel's process table is cut to 15 characters.
constexpr std::array<std::string_view, 13> job_programs{"nv-fabricmanager",
                                                        "nv-fabricmanage",
                                                        "nvidia-fabricmanager",
                                                        "nvidia-fabricmanager-start.sh",
                                                        "nvidia-imex",
                                                        "nvlsm",
                                                        "nvidia-persistenced",
                                                        "slurmd",
                                                        "slurmstepd",
                                                        "systemd-oomd",
                                                        "earlyoom",
                                                        "systemd-coredump",
                                                        "systemd-shutdown"};

// A value that is not UTF-8 comes as an array of bytes.
std::string journal_field(const Json& entry, const char* name) {
  const auto field = entry.find(name);
  if (field == entry.end()) return "";
  if (field->is_string()) return *field;
  std::string text;
  for (const auto& byte : *field) {
    if (byte.is_number_unsigned()) text += static_cast<char>(byte.get<unsigned>());
  }
  return text;
}

double time_of_journal_entry(const Json& entry) {
  return parse_real(journal_field(entry, "__REALTIME_TIMESTAMP")).value_or(0) / 1e6;
}

// Returns whether `take` got all the entries that it wanted.
bool run_journalctl(const std::filesystem::path& root, std::vector<std::string> arguments,
                    os::Clock::time_point deadline, const std::function<bool(const Json&)>& take) {
  arguments.insert(arguments.begin(), {"journalctl", "--no-pager", "--quiet", "--output=json",
                                       "--output-fields=MESSAGE,SYSLOG_IDENTIFIER,_TRANSPORT"});
  if (root != "/") arguments.push_back("--root=" + root.string());
  auto [ours, theirs] = os::socket_pair();
  os::Subprocess journalctl({.arguments = std::move(arguments), .output = theirs.get()});
  theirs.close();
  const auto read_output = [&, output = ours.get()](char* buffer, std::size_t size) {
    for (pollfd readable{output, POLLIN, 0}; os::Clock::now() <= deadline;) {
      if (poll(&readable, 1, 50) > 0) return read(output, buffer, size);
    }
    return ssize_t{0};
  };
  bool wants_more = true;
  const auto take_line = [&](std::string_view line) {
    const Json entry = Json::parse(line, nullptr, false);
    return wants_more = !entry.is_object() || take(entry);
  };
  if (read_whole_lines(read_output, take_line, deadline).out_of_time) return false;
  return !wants_more || journalctl.status(os::Seconds(1)).value_or(os::ExitStatus{1}).success();
}

std::vector<std::string> journal_selection(const LogQuery& query) {
  std::vector<std::string> arguments{
      query.cursor.empty() ? fmt::format("--since=@{:.0f}", std::floor(std::max(query.since, 0.0)))
                           : "--after-cursor=" + query.cursor};
  if (std::isfinite(query.until)) arguments.push_back(fmt::format("--until=@{:.0f}", std::ceil(query.until)));
  // Any user can write to the journal under any name, so the users' own files are left out.
  arguments.insert(arguments.end(), {"--system", "_TRANSPORT=kernel", "+"});
  for (const auto program : job_programs) arguments.push_back(fmt::format("SYSLOG_IDENTIFIER={}", program));
  arguments.insert(arguments.end(), {"+", "_UID=0", "PRIORITY=0", "PRIORITY=1", "PRIORITY=2", "PRIORITY=3"});
  return arguments;
}

}  // namespace

bool concerns_jobs(std::string_view program) { return std::ranges::count(job_programs, program) > 0; }

LogReading read_journal(const std::filesystem::path& root, const LogQuery& query) {
  const auto has_files = [&](const char* folder) {
    std::error_code absent;
    return !is_empty(root / folder, absent) && !absent;
  };
  if (os::find_program("journalctl").empty() ||
      !(has_files("var/log/journal") || has_files("run/log/journal")))
    return {};
  LogReading reading{.readable = !query.cursor.empty(), .cursor = query.cursor};
  if (!reading.readable) {
    run_journalctl(root, {"_TRANSPORT=kernel"}, query.deadline, [&](const Json& oldest) {
      reading = {.readable = true, .reaches_back_to = time_of_journal_entry(oldest)};
      return false;
    });
  }
  if (!reading.readable) return {.problem = "the journal shows this user no kernel messages"};
  const bool whole = run_journalctl(root, journal_selection(query), query.deadline, [&](const Json& entry) {
    reading.cursor = journal_field(entry, "__CURSOR");
    const double time = time_of_journal_entry(entry);
    if ((query.cursor.empty() && time < query.since) || time > query.until) return true;
    const bool from_kernel = journal_field(entry, "_TRANSPORT") == "kernel";
    std::string program = journal_field(entry, "SYSLOG_IDENTIFIER");
    if (program.empty() || (program == "kernel" && !from_kernel)) program = "unknown";
    const std::string message = journal_field(entry, "MESSAGE");
    for (const auto line : words(message, "\n")) query.take({time, program, line});
    return true;
  });
  if (!whole) reading.problem = "journalctl failed, or did not finish in time";
  return reading;
}

}  // namespace mndiag::agent
