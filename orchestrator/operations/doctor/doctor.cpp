#include "orchestrator/operations/doctor/doctor.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <set>

#include "orchestrator/operations/doctor/examine.hpp"
#include "orchestrator/operations/doctor/mpi_trial.hpp"
#include "orchestrator/system/machine.hpp"
#include "results/model/text.hpp"
#include "results/storage/run_folder.hpp"

namespace mndiag::doctor {
namespace {

// One check, on every host.
struct Column {
  std::string name;
  std::optional<FaultCode> usual_fault;
  Results results;
  bool mpi_needs_it = false;
};

Check check_state_directory(const std::filesystem::path& folder) {
  std::filesystem::path nearest = folder;
  std::error_code unreadable;
  while (!exists(nearest, unreadable) && nearest.has_relative_path()) nearest = nearest.parent_path();
  if (is_directory(nearest, unreadable) && access(nearest.c_str(), W_OK | X_OK) == 0) return passed(folder);
  return failed(
      fmt::format("runs cannot be kept in {}: this user cannot write in {}", folder.string(),
                  nearest.string()),
      fmt::format("Give --state-dir, or: sudo install -d -o \"$USER\" {}", shell_quote(folder.string())));
}

std::vector<Column> check_every_host(const Checkup& found) {
  using enum FaultCode;
  std::vector<Column> columns{{"ssh", login_failed, ssh(found), true},
                              {"mndiag", software_missing, mndiag_version(found), true},
                              {"open-mpi", software_missing, open_mpi(found), true},
                              {"interfaces", mpi_blocked, interfaces(found), true}};
  if (found.has_gpus()) {
    columns.insert(columns.end(), {{"driver", driver_unusable, driver(found)},
                                   {"nccl", software_missing, nccl(found)},
                                   {"pci", device_missing, pci(found)},
                                   {"gpu-health", {}, gpu_health(found)},
                                   {"fabric-manager", fabric_not_ready, fabric_manager(found)},
                                   {"imex-daemon", imex_unavailable, imex_daemon(found)},
                                   {"imex-channel", imex_unavailable, imex_channel(found)}});
  }
  if (!found.program.empty()) columns.push_back({"mnubergemm", software_missing, nvidia_program(found)});
  columns.insert(columns.end(), {{"inventory", {}, inventory(found)},
                                 {"locked-memory", not_set_up, locked_memory(found)},
                                 {"shared-memory", not_set_up, shared_memory(found), true},
                                 {"clock", clock_skew, clock(found)}});
  return columns;
}

// A host that is known to break the job would only keep the others from being tried.
std::vector<bool> fit_for_mpi(const Checkup& found, const std::vector<Column>& columns) {
  std::set<std::string> machines;
  std::vector<bool> fit;
  for (std::size_t host = 0; host < found.hosts.size(); ++host) {
    const auto rules_out = [&](const Column& column) {
      return column.mpi_needs_it && column.results[host].status == Status::Fail;
    };
    const Examined& examined = found.hosts[host];
    fit.push_back(examined.inventory && std::ranges::none_of(columns, rules_out) &&
                  machines.insert(examined.inventory->machine).second);
  }
  return fit;
}

class Chart {
 public:
  explicit Chart(const Checkup& found)
      : criteria_(found.request.run.criteria),
        result_{.backend = found.request.run.expect.backend,
                .status = Status::Pass,
                .notices = found.request.run.notices,
                .findings = found.health.findings,
                .id = storage::new_run_id()} {
    for (const auto& finding : result_.findings) {
      for (const auto& host : finding.hosts) known_.emplace(host, finding.code);
    }
  }

  // Much of a check's text comes from its host.
  void add(const std::string& name, const std::string& host, std::optional<FaultCode> usual_fault,
           Check check) {
    check.name = name;
    check.host = host;
    check.message = printable(check.message);
    check.next_step = printable(check.next_step);
    if (!check.code && (check.warning || check.status == Status::Fail)) check.code = usual_fault;
    if (check.code) weigh(check);
    result_.status = worst(result_.status, check.status);
    result_.checks.push_back(std::move(check));
  }

  DoctorResult finish() {
    std::ranges::stable_sort(result_.findings, {}, &Finding::severity);
    result_.ended = utc_text(std::chrono::system_clock::now());
    return std::move(result_);
  }

 private:
  void weigh(Check& check) {
    Finding finding = finding_of(*check.code, check.message, Scope::host, check.next_step);
    finding.severity =
        criteria_.severity_of(finding.code, check.warning ? Severity::warning : Severity::error);
    check.warning = finding.severity == Severity::warning;
    check.status = check.warning ? Status::Pass : Status::Fail;
    if (!known_.contains({check.host, finding.code}))
      result_.findings.push_back(locate(std::move(finding), {check.host}, {}, result_.backend));
  }

  const Criteria& criteria_;
  DoctorResult result_;
  std::set<std::pair<std::string, FaultCode>> known_;  // From the checks that all commands share.
};

}  // namespace

DoctorResult doctor(const DoctorRequest& request, const run::OnProgress& on_progress) {
  run::require_permission(request.run);
  std::optional<run::Mpirun> mpirun;
  Check mpirun_check;
  try {
    mpirun = run::find_mpirun();
  } catch (const CannotProceed& error) {
    mpirun_check = failed(error.what(),
                          "sudo apt install openmpi-bin, or: export DCGM_MNDIAG_MPIRUN_PATH=/path/to/mpirun");
  }
  const Checkup found = examine(request, mpirun, on_progress);
  std::vector<Column> columns = check_every_host(found);
  MpiTrial trial{.hosts = Results(found.hosts.size(), skipped("the head has no mpirun"))};
  if (mpirun) {
    trial = try_mpi(found, fit_for_mpi(found, columns), *mpirun, on_progress);
    mpirun_check = trial.untraced.value_or(
        passed(fmt::format("{}, of Open MPI {}", found.mpirun, found.mpirun_version)));
  }
  columns.push_back({"mpi-job", FaultCode::mpi_blocked, std::move(trial.hosts)});

  Chart chart(found);
  chart.add("mpirun", found.head, mpirun ? FaultCode::mpi_blocked : FaultCode::software_missing,
            mpirun_check);
  chart.add("state-dir", found.head, FaultCode::not_set_up,
            check_state_directory(run::state_directory(request.run.state_dir)));
  if (const Check clock = head_clock(found); clock.status == Status::Fail)
    chart.add("head-clock", found.head, FaultCode::clock_skew, clock);
  for (std::size_t host = 0; host < found.hosts.size(); ++host) {
    for (auto& column : columns)
      chart.add(column.name, found.hosts[host].choice.name, column.usual_fault,
                std::move(column.results[host]));
  }
  return chart.finish();
}

}  // namespace mndiag::doctor
