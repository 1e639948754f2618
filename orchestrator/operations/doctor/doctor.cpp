#include "orchestrator/operations/doctor/doctor.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <set>

#include "orchestrator/operations/doctor/examine.hpp"
#include "orchestrator/operations/doctor/mpi_trial.hpp"
#include "results/model/text.hpp"

namespace mndiag {
namespace {

using NamedResults = std::vector<std::pair<std::string, checks::Results>>;

Check check_state_directory(const std::filesystem::path& folder) {
  std::filesystem::path nearest = folder;
  std::error_code unreadable;
  while (!exists(nearest, unreadable) && nearest.has_relative_path()) nearest = nearest.parent_path();
  if (is_directory(nearest, unreadable) && access(nearest.c_str(), W_OK | X_OK) == 0)
    return checks::passed(folder);
  return checks::failed(
      fmt::format("runs cannot be kept in {}: this user cannot write in {}", folder.string(),
                  nearest.string()),
      fmt::format("Give --state-dir, or: sudo install -d -o \"$USER\" {}", shell_quote(folder.string())));
}

NamedResults check_hosts(const Checkup& found) {
  using namespace checks;
  NamedResults results{{"ssh", ssh(found)},
                       {"mndiag", mndiag_version(found)},
                       {"open-mpi", open_mpi(found)},
                       {"interfaces", interfaces(found)}};
  if (found.has_gpus()) {
    results.insert(results.end(), {{"driver", driver(found)},
                                   {"nccl", nccl(found)},
                                   {"pci", pci(found)},
                                   {"fabric-manager", fabric_manager(found)},
                                   {"imex-daemon", imex_daemon(found)},
                                   {"imex-channel", imex_channel(found)}});
  }
  if (!found.program.empty()) results.emplace_back("mnubergemm", nvidia_program(found));
  results.insert(results.end(), {{"inventory", inventory(found)},
                                 {"locked-memory", locked_memory(found)},
                                 {"shared-memory", shared_memory(found)},
                                 {"clock", checks::clock(found)}});
  return results;
}

// A host that is known to break the job would only keep the others from being tried.
std::vector<bool> fit_for_mpi(const Checkup& found, const NamedResults& results) {
  const std::set<std::string> needed{"ssh", "mndiag", "open-mpi", "interfaces", "shared-memory"};
  std::set<std::string> machines;
  std::vector<bool> fit;
  for (std::size_t host = 0; host < found.hosts.size(); ++host) {
    const auto rules_out = [&](const auto& check) {
      return needed.contains(check.first) && check.second[host].status == Status::Fail;
    };
    const Examined& examined = found.hosts[host];
    fit.push_back(examined.inventory && std::ranges::none_of(results, rules_out) &&
                  machines.insert(examined.inventory->machine).second);
  }
  return fit;
}

// Much of a check's text comes from its host.
void add_check(DoctorResult& result, const std::string& name, const std::string& host, Check check) {
  check.name = name;
  check.host = host;
  check.message = printable(check.message);
  check.next_step = printable(check.next_step);
  result.status = worst(result.status, check.status);
  result.checks.push_back(std::move(check));
}

}  // namespace

DoctorResult doctor(const DoctorRequest& request, const OnProgress& on_progress) {
  require_permission(request.run);
  std::optional<Mpirun> mpirun;
  Check mpirun_check;
  try {
    mpirun = find_mpirun();
  } catch (const CannotProceed& error) {
    mpirun_check = checks::failed(
        error.what(), "sudo apt install openmpi-bin, or: export DCGM_MNDIAG_MPIRUN_PATH=/path/to/mpirun");
  }
  const Checkup found = examine(request, mpirun, on_progress);
  NamedResults results = check_hosts(found);
  MpiTrial trial{.hosts = checks::Results(found.hosts.size(), checks::skipped("the head has no mpirun"))};
  if (mpirun) {
    trial = try_mpi(found, fit_for_mpi(found, results), *mpirun, on_progress);
    mpirun_check = trial.untraced.value_or(
        checks::passed(fmt::format("{}, of Open MPI {}", found.mpirun, found.mpirun_version)));
  }
  results.emplace_back("mpi-job", std::move(trial.hosts));

  DoctorResult result{
      .backend = request.run.expect.backend, .status = Status::Pass, .notices = request.run.notices};
  add_check(result, "mpirun", found.head, mpirun_check);
  add_check(result, "state-dir", found.head, check_state_directory(state_directory(request.run.state_dir)));
  if (const Check clock = checks::head_clock(found); clock.status == Status::Fail)
    add_check(result, "head-clock", found.head, clock);
  for (std::size_t host = 0; host < found.hosts.size(); ++host) {
    for (auto& [name, column] : results)
      add_check(result, name, found.hosts[host].choice.name, std::move(column[host]));
  }
  return result;
}

}  // namespace mndiag
