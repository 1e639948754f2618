#include <fmt/format.h>

#include "orchestrator/operations/doctor/checks.hpp"
#include "orchestrator/system/machine.hpp"
#include "results/model/text.hpp"
#include "version.hpp"

namespace mndiag::doctor {
namespace {

// The major and minor numbers.
std::pair<std::int64_t, std::int64_t> series_of(std::string_view release) {
  const auto parts = split(release, '.');
  return {parse_integer(parts[0]).value_or(0), parts.size() > 1 ? parse_integer(parts[1]).value_or(0) : 0};
}

std::string way_to_log_in(const Problem& problem, const transport::Access& access) {
  const bool is_revoked = problem.stage == Stage::authorization && !problem.code;
  if (access.transport != transport::Transport::ssh || is_revoked) return problem.next_step;
  const std::string host = shell_quote(network_name(problem.host));
  if (problem.code == FaultCode::login_failed)
    return fmt::format(
        "On the head: ssh-copy-id {0}. If 'ssh -o BatchMode=yes {0} true' works, give --ssh-command ssh.",
        host);
  if (problem.stage == Stage::authorization) {
    return fmt::format(
        "On the head, once you have verified the host's key: ssh-keygen -R {0}; ssh-keyscan {0} "
        ">>~/.ssh/known_hosts",
        host);
  }
  return fmt::format(
      "See where 'ssh -v {} true' stops on the head. If the host is up, on it: sudo systemctl restart ssh",
      host);
}

std::string way_to_install(const Checkup& found) {
  if (found.request.run.access.transport == transport::Transport::kubernetes)
    return "Give --image the image that the head runs in, and check that the nodes can pull it.";
  const std::string own = os::own_prefix();
  const std::string& remote = found.request.run.access.remote_prefix;
  if (own == "/usr" && remote.empty())
    return fmt::format("Install the head's package: sudo apt install ./mndiag_{}_*.deb", version);
  return fmt::format(
      "Copy the head's installation, on the host: rsync -a {} {}. If it is elsewhere, give --remote-prefix.",
      shell_quote(fmt::format("{}:{}/", found.head, own)), shell_quote(remote.empty() ? own : remote));
}

bool lacks_nvidia_library(const Inventory& inventory) {
  return inventory.workload_lacks == WorkloadLack::nvidia_libraries;
}

}  // namespace

Results ssh(const Checkup& found) {
  Results results;
  for (const auto& host : found.hosts) {
    if (host.problem && host.problem->stage != Stage::executable) {
      results.push_back(
          failed(host.problem->message, way_to_log_in(*host.problem, found.request.run.access)));
      if (host.problem->stage == Stage::authorization)
        results.back().code = host.problem->code.value_or(FaultCode::host_key_untrusted);
    } else {
      results.push_back(passed(transport::is_local_host(host.choice.name) ? "not needed: it is the head"
                                                                          : "the login works"));
    }
  }
  return results;
}

Results mndiag_version(const Checkup& found) {
  const auto check = [&](const Examined& host) {
    if (host.problem && host.problem->stage == Stage::executable)
      return failed(host.problem->message, way_to_install(found));
    if (host.problem) return skipped("mndiag is not running there");
    if (!host.inventory) return skipped("the host gave no inventory");
    const Inventory& inventory = *host.inventory;
    if (lacks_nvidia_library(inventory))
      return skipped("the workload cannot start without NVIDIA's libraries");
    if (found.has_gpus() && inventory.workload_lacks == WorkloadLack::program) {
      return failed(
          inventory.workload_error,
          "Install a build that has the cuda back end (cmake -DMNDIAG_CUDA=ON), or give --backend cpu.");
    }
    if (inventory.workload_lacks == WorkloadLack::mpi)
      return failed(inventory.workload_error, "sudo apt install openmpi-bin");
    if (!inventory.workload_error.empty()) return failed(inventory.workload_error, way_to_install(found));
    if (inventory.workload.version == version) return passed(version);
    return failed(
        fmt::format("the workload is version {}, not {}", quote(inventory.workload.version), version),
        way_to_install(found));
  };
  Results results;
  std::ranges::transform(found.hosts, std::back_inserter(results), check);
  return results;
}

Results open_mpi(const Checkup& found) {
  const std::string install =
      fmt::format("Install Open MPI {} at the head's path, {}: sudo apt install openmpi-bin",
                  found.mpirun_version, found.mpirun);
  return for_each_host(found, [&](const Examined& host) {
    if (found.mpirun.empty()) return skipped("the head has no mpirun");
    if (!host.setup->mpirun_error.empty()) return failed(host.setup->mpirun_error, install);
    const std::string release = run::open_mpi_version(host.setup->mpirun_says);
    if (release.empty()) return failed(fmt::format("{} is not Open MPI's mpirun", found.mpirun), install);
    const std::string difference = fmt::format("{}, and the head has {}", release, found.mpirun_version);
    if (series_of(release) != series_of(found.mpirun_version)) return failed(difference, install);
    if (const int needed = host.inventory->workload.mpi_major; needed > series_of(release).first) {
      return failed(
          fmt::format("{}, and the workload was built with Open MPI {}", release, needed),
          fmt::format("On the head: export DCGM_MNDIAG_MPIRUN_PATH=/path/to/openmpi-{}/bin/mpirun", needed));
    }
    return release == found.mpirun_version ? passed(release) : warned(difference, install);
  });
}

Results nccl(const Checkup& found) {
  constexpr std::pair<std::int64_t, std::int64_t> oldest{2, 18};
  checks::Tally versions;
  for (const auto& host : found.hosts) {
    if (host.setup) versions.add(host.setup->nccl_version, host.choice.name);
  }
  return for_each_host(found, [&](const Examined& host) {
    const std::string& release = host.setup->nccl_version;
    if (lacks_nvidia_library(*host.inventory)) {
      return failed(host.inventory->workload_error,
                    "From NVIDIA's repository: sudo apt install libnccl2 cuda-libraries. If they are "
                    "installed, give --env LD_LIBRARY_PATH=FOLDERS.");
    }
    if (release.empty()) return skipped("the workload does not start");
    if (series_of(release) < oldest)
      return failed(fmt::format("{} is older than {}.{}", release, oldest.first, oldest.second),
                    "sudo apt install --only-upgrade libnccl2");
    const checks::Tally::Group* rival = versions.rival_of(release);
    if (rival == nullptr) return passed(release);
    return coded(
        FaultCode::hosts_differ,
        failed(
            fmt::format("{}, against {}", release, rival->text()),
            fmt::format("Install one version everywhere: sudo apt install --allow-downgrades 'libnccl2={}-*'",
                        rival->value)));
  });
}

Results nvidia_program(const Checkup& found) {
  return for_each_host(found, [&](const Examined& host) {
    if (!host.program_error) return skipped("the host did not answer");
    if (host.program_error->empty()) return passed(found.program);
    return failed(fmt::format("{} {}", found.program, *host.program_error),
                  "Install NVIDIA's program there. Or, to run mndiag's own, on the head: unset "
                  "DCGM_MNDIAG_MNUBERGEMM_PATH");
  });
}

}  // namespace mndiag::doctor
