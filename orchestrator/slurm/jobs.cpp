#include "orchestrator/slurm/jobs.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <filesystem>

#include "results/model/failure.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag::slurm {
namespace {

using WallTime = std::optional<std::chrono::system_clock::time_point>;
using JobFields = std::map<std::string, std::string, std::less<>>;

// A job's name is free text, so it comes last.
constexpr std::string_view sacct_columns = "JobIDRaw,State,ExitCode,Start,End,NodeList,User,WorkDir,JobName";
constexpr std::string_view accounting_columns = "JobID,State,ExitCode,Start,End,NodeList";

void require_job_id(const std::string& id) {
  if (id.empty() || std::isdigit(static_cast<unsigned char>(id[0])) == 0 ||
      id.find_first_not_of("0123456789_+") != std::string::npos)
    throw_usage(fmt::format("{} is not a Slurm job id", quote(id)), "Give one such as 1234 or 1234_5.");
}

int small_number(std::string_view text) { return static_cast<int>(parse_integer(text).value_or(0)); }

WallTime time_of(std::string_view seconds) {
  constexpr std::int64_t never = 0xfffffffe;
  const auto number = parse_integer(seconds).value_or(0);
  return number > 0 && number < never ? WallTime(std::chrono::system_clock::from_time_t(number))
                                      : std::nullopt;
}

std::string local_text(const WallTime& time) {
  if (!time) return "Unknown";
  const std::time_t seconds = std::chrono::system_clock::to_time_t(*time);
  std::tm local{};
  localtime_r(&seconds, &local);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}", local);
}

// Until a job has begun or ended, Slurm shows the times that it expects.
void set_progress(SlurmJob& job, std::string_view state, std::string_view exit, std::string_view start,
                  std::string_view end) {
  job.state = state.substr(0, state.find(' '));  // sacct says "CANCELLED by 0".
  job.exit_code = small_number(exit.substr(0, exit.find(':')));
  if (contains(exit, ":")) job.signal = small_number(exit.substr(exit.find(':') + 1));
  if (job.state != "PENDING") job.started = time_of(start);
  if (job.has_ended() || job.state == "COMPLETING") job.ended = time_of(end);
}

// Members that hold a user's text run to the end of their line.
void read_fields(std::string_view line, JobFields& fields) {
  for (const auto word : words(line)) {
    const std::size_t equals = word.find('=');
    if (equals == std::string_view::npos) continue;
    const std::string key(word.substr(0, equals));
    const bool is_text = key == "JobName" || key == "WorkDir" || key == "Command" || key.starts_with("Std") ||
                         key.ends_with("Comment");
    const auto value =
        is_text ? trim(line.substr(word.data() - line.data() + equals + 1)) : word.substr(equals + 1);
    if (!fields.emplace(key, value).second && (key == "JobState" || key == "NodeList"))
      throw_usage("Slurm's record of the job is ambiguous, since its name or comment has line breaks");
    if (is_text) return;
  }
}

// scontrol fills in a file name's other patterns itself.
std::string output_path(std::string path, const std::string& batch_host) {
  for (const auto& [pattern, value] :
       os::Environment{{"%N", batch_host}, {"%n", "0"}, {"%t", "0"}, {"%s", "batch"}}) {
    for (std::size_t at = 0; !value.empty() && (at = path.find(pattern, at)) != std::string::npos;
         at += value.size())
      path.replace(at, pattern.size(), value);
  }
  return path;
}

// An array's waiting tasks share one record, so only the question tells which is meant.
std::string address_of(JobFields& fields, const std::string& asked) {
  if (asked.find_first_of("_+") != std::string::npos) return asked;
  if (parse_integer(fields["ArrayTaskId"])) return fields["ArrayJobId"] + "_" + fields["ArrayTaskId"];
  return fields["JobId"];
}

SlurmJob job_from(JobFields& fields, const std::string& asked) {
  SlurmJob job{.id = fields["JobId"],
               .address = address_of(fields, asked),
               .name = fields["JobName"],
               .user = fields["UserId"].substr(0, fields["UserId"].find('(')),
               .restarts = small_number(fields["Restarts"]),
               .can_requeue = fields["Requeue"] == "1" && small_number(fields["BatchFlag"]) > 0,
               .hosts = expand_slurm_nodes(fields["NodeList"]),
               .work_dir = fields["WorkDir"]};
  set_progress(job, fields["JobState"], fields["ExitCode"], fields["StartTime"], fields["EndTime"]);
  for (const char* stream : {"StdOut", "StdErr"}) {
    const std::string path = output_path(fields[stream], fields["BatchHost"]);
    if (!path.empty() && path != "/dev/null" && std::ranges::count(job.output_files, path) == 0)
      job.output_files.push_back(path);
  }
  return job;
}

// Empty if Slurm turns the question down, as for an unknown job or without accounting.
std::string ask_about_job(const std::vector<std::string>& arguments, os::Seconds patience,
                          const char* time_format) {
  os::Environment environment = slurm_environment();
  environment["SLURM_TIME_FORMAT"] = time_format;
  try {
    return ask_slurm(arguments, patience, environment);
  } catch (const CannotProceed& error) {
    if (error.failure().stage != Stage::usage) throw;
    return "";
  }
}

}  // namespace

bool SlurmJob::has_ended() const {
  return std::ranges::any_of(
      std::initializer_list<const char*>{"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL",
                                         "PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY", "REVOKED"},
      [&](const char* last) { return state == last; });
}

std::optional<SlurmJob> parse_scontrol_job(std::string_view text, const std::string& id) {
  std::vector<JobFields> records;
  for (const auto line : split(text, '\n')) {
    if (line.starts_with("JobId=")) records.emplace_back();
    if (!records.empty()) read_fields(line, records.back());
  }
  if (records.size() > 1) {
    throw_usage(fmt::format("job {} has {} parts", id, records.size()),
                fmt::format("Name one of them, as {0}_1 in an array or {0}+0 in a heterogeneous job.", id));
  }
  return records.empty() ? std::nullopt : std::optional(job_from(records.front(), id));
}

std::optional<SlurmJob> parse_sacct_job(std::string_view text) {
  const auto lines = words(text, "\n");
  const auto columns = lines.empty() ? lines : split(lines.back(), '|');
  if (columns.size() < split(sacct_columns, ',').size()) return std::nullopt;
  SlurmJob job{.id = std::string(columns[0]),
               .name = join({columns.begin() + 8, columns.end()}, "|"),
               .user = std::string(columns[6]),
               .restarts = static_cast<int>(lines.size()) - 1,
               .hosts = expand_slurm_nodes(columns[5]),
               .work_dir = std::string(columns[7])};
  if (!std::ranges::all_of(lines, [&](auto line) { return line.starts_with(job.id + "|"); }))
    throw_usage("that job has several parts", "Name one of them, as 1234_1 or 1234+0.");
  set_progress(job, columns[1], columns[2], columns[3], columns[4]);
  return job;
}

SlurmJob slurm_job(const std::string& id, os::Seconds patience) {
  require_job_id(id);
  if (auto job = parse_scontrol_job(ask_about_job({"scontrol", "show", "job", id}, patience, "%s"), id))
    return *job;
  auto job =
      parse_sacct_job(ask_about_job({"sacct", "--jobs", id, "--allocations", "--duplicates", "--noheader",
                                     "--parsable2", "--format", std::string(sacct_columns)},
                                    patience, "%s"));
  if (!job) {
    throw_usage(fmt::format("Slurm knows no job {}", id),
                "Check the id. Without accounting, Slurm forgets a job some minutes after its end.");
  }
  job->address = id;
  const std::string usual_output = fmt::format("{}/slurm-{}.out", job->work_dir, id);
  if (std::error_code unreadable; std::filesystem::exists(usual_output, unreadable))
    job->output_files = {usual_output};
  return *job;
}

std::string slurm_job_accounting(const SlurmJob& job, os::Seconds patience) {
  const std::string text = ask_about_job(
      {"sacct", "--jobs", job.address, "--parsable2", "--format", std::string(accounting_columns)}, patience,
      "standard");
  if (contains(text, "\n")) return text + "\n";
  std::string header(accounting_columns);
  std::ranges::replace(header, ',', '|');
  return fmt::format("{}\n{}|{}|{}:{}|{}|{}|{}\n", header, job.id, job.state, job.exit_code, job.signal,
                     local_text(job.started), local_text(job.ended),
                     job.hosts.empty() ? "None assigned" : fold_host_names(job.hosts));
}

void requeue_slurm_job(const SlurmJob& job) {
  // Here Slurm takes a part of a heterogeneous job only by its plain number.
  const std::string& id = contains(job.address, "+") ? job.id : job.address;
  require_job_id(id);
  ask_slurm({"scontrol", "requeue", id});
  try {
    // Not in this very second, since the nodes refuse a start that is no later than the last attempt's end.
    ask_slurm({"scontrol", "update", "JobId=" + id, "StartTime=now+2"});
  } catch (const CannotProceed&) {
    return;  // It is queued, and merely starts later.
  }
}

}  // namespace mndiag::slurm
