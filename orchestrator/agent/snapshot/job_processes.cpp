#include <fmt/format.h>
#include <re2/re2.h>
#include <unistd.h>

#include "orchestrator/agent/snapshot/host_state.hpp"
#include "orchestrator/agent/snapshot/log_entry.hpp"
#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/process_tree.hpp"
#include "results/model/text.hpp"

namespace mndiag::agent {
namespace {

const auto ticks_per_second = static_cast<double>(sysconf(_SC_CLK_TCK));

std::string process_file(pid_t pid, const char* name) {
  return os::read_small_file(fmt::format("/proc/{}/{}", pid, name));
}

// Empty for another user's process, unless this one is root's.
Dictionary environment_of(pid_t pid) {
  const std::string text = process_file(pid, "environ");
  Dictionary variables;
  for (const auto entry : split(text, '\0')) {
    const std::size_t equals = entry.find('=');
    if (equals != std::string_view::npos)
      variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return variables;
}

std::optional<int> rank_among(Dictionary& variables) {
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
    if (const auto rank = parse_integer(variables[name])) return static_cast<int>(*rank);
  }
  // A batch script has SLURM_PROCID too, but is no step's task.
  const auto task = parse_integer(variables["SLURM_PROCID"]);
  return task && variables.contains("SLURM_STEP_ID") ? std::optional(static_cast<int>(*task)) : std::nullopt;
}

// Anyone may read a process's control group.
std::string job_of_control_group(pid_t pid) {
  static const RE2 pattern(R"(slurm.*/job_(\d+)/)");
  std::string job;
  RE2::PartialMatch(process_file(pid, "cgroup"), pattern, &job);
  return job;
}

double cpu_seconds_of(pid_t pid) {
  constexpr std::size_t user_time = 11;  // Counted from the state, which follows the name.
  const std::string stat = process_file(pid, "stat");
  const auto fields = words(std::string_view(stat).substr(stat.rfind(')') + 1));
  if (fields.size() <= user_time + 1) return 0;
  return (parse_real(fields[user_time]).value_or(0) + parse_real(fields[user_time + 1]).value_or(0)) /
         ticks_per_second;
}

std::optional<JobProcess> as_job_process(pid_t pid, const std::string& wanted_job) {
  Dictionary variables = environment_of(pid);
  std::string job = variables["SLURM_JOB_ID"];
  if (job.empty()) job = job_of_control_group(pid);
  const std::optional<int> rank = rank_among(variables);
  const bool wanted = wanted_job.empty() ? rank.has_value() : job == wanted_job;
  const auto info = wanted ? os::inspect_process(pid) : std::nullopt;
  if (!info) return std::nullopt;
  const std::string waits_in = process_file(pid, "wchan");
  return JobProcess{.pid = pid,
                    .parent = info->parent,
                    .name = printable(info->name),
                    .user = os::user_name(os::owner_of_process(pid).value_or(0)),
                    .state = std::string(1, info->state),
                    .rank = rank,
                    .slurm_job = printable(job.substr(0, 32)),
                    .started = boot_time() + (static_cast<double>(info->start_ticks) / ticks_per_second),
                    .cpu_seconds = cpu_seconds_of(pid),
                    .waits_in = waits_in == "0" ? "" : waits_in};
}

}  // namespace

std::vector<JobProcess> job_processes(const std::string& slurm_job) {
  constexpr std::size_t most_processes = 2000;
  std::vector<JobProcess> processes;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end;
       !error && entry != end && processes.size() < most_processes; entry.increment(error)) {
    const auto pid = static_cast<pid_t>(parse_integer(entry->path().filename().string()).value_or(0));
    // An agent that was started from within a job has the job's variables too.
    std::error_code unknown;
    if (pid == 0 || read_symlink(entry->path() / "exe", unknown) == os::own_program()) continue;
    if (auto process = as_job_process(pid, slurm_job)) processes.push_back(std::move(*process));
  }
  return processes;
}

}  // namespace mndiag::agent
