#include "orchestrator/operations/doctor/mpi_trial.hpp"

#include <fmt/format.h>

#include <set>

#include "orchestrator/operations/doctor/examine.hpp"
#include "orchestrator/run/preparation.hpp"
#include "orchestrator/run/supervisor.hpp"
#include "results/model/text.hpp"
#include "workloads/catalogue/catalogue.hpp"

namespace mndiag::doctor {
namespace {

constexpr int most_attempts = 3;

struct Attempt {
  std::vector<Record> records;
  std::vector<Problem> problems;
};

std::string way_to_debug(const Checkup& found, const std::string& hosts) {
  return fmt::format(
      "Check the firewalls with 'sudo nft list ruleset'. To see Open MPI's own account, on the head: {} "
      "--mca plm_base_verbose 5 --host {} hostname",
      shell_quote(found.mpirun), shell_quote(hosts));
}

// Each rank sits on a device that exists for this job alone, so that it excludes nobody.
Plan plan_for(const Checkup& found, const std::vector<std::size_t>& hosts, const std::string& id) {
  Plan plan{.backend = Backend::cpu, .cases_per_device = 1};
  for (const std::size_t host : hosts) {
    PlannedHost& planned =
        plan.hosts.emplace_back(PlannedHost{found.hosts[host].choice.name, *found.hosts[host].inventory});
    planned.inventory.devices = {{.uuid = "MPI-" + id}};
  }
  return plan;
}

Attempt attempt_on(const Checkup& found, const std::vector<std::size_t>& hosts, const run::Mpirun& mpirun,
                   const run::OnProgress& on_progress) {
  const std::string id = storage::new_run_id();
  const Plan plan = plan_for(found, hosts, id);
  run::RunRequest request = found.request.run;
  request.workload = catalogue::mpi_trial_workload;
  request.expect.backend = Backend::cpu;
  request.hosts.clear();
  for (const auto& host : plan.hosts) request.hosts.push_back({host.name});

  const os::ScratchFolder scratch;
  storage::RunFolder folder(scratch.path(), id);
  Visit visit(request.hosts, request, on_progress);
  visit.step = "trying an MPI job";
  const run::RunContext context{visit.loop, visit.fleet, folder, request, plan, mpirun, id};
  run::Journal journal(context);
  Attempt attempt;
  try {
    visit.fleet.connect();
    run::take_inventories(visit.fleet, request);  // It tells the agents that there are no GPUs to watch.
    run::reserve_devices(visit.fleet, request, plan, id);
    run::StageClock clock;
    run::Supervisor(context, journal, clock, nullptr).run();
  } catch (const CannotProceed& error) {
    if (error.failure().stage == Stage::signal) throw;
    attempt.problems = error.failure().problems;
  }
  journal.listen(nullptr);
  attempt.records = journal.records();
  visit.leave();
  return attempt;
}

}  // namespace

Results judge_ring(const std::vector<std::string>& hosts, const std::vector<Record>& records) {
  const auto count = static_cast<int>(hosts.size());
  std::map<std::pair<int, int>, bool> heard;
  std::map<int, std::string> deaths;
  for (const auto& record : records) {
    if (const auto* check = std::get_if<record::PairCheck>(&record.observed))
      heard[{record.rank, check->peer}] = check->correct;
    if (const auto* error = std::get_if<record::Error>(&record.observed))
      deaths.try_emplace(record.rank, printable(error->message));
    if (const auto* lost = std::get_if<record::HostLost>(&record.observed))
      deaths.try_emplace(record.rank, lost->detail);
    const auto* ended = std::get_if<record::Ended>(&record.observed);
    if (ended != nullptr && ended->ending != Ending::by_launcher)
      deaths.try_emplace(record.rank, fmt::format("its rank ended early ({})", name_of(ended->ending)));
    if (std::holds_alternative<record::Silent>(record.observed))
      deaths.try_emplace(record.rank, "its rank fell silent");
  }
  const auto neighbours = [&](int rank) { return std::set{(rank + 1) % count, (rank + count - 1) % count}; };
  const auto unreached_by = [&](int rank) {
    std::set<int> peers = neighbours(rank);
    std::erase_if(peers, [&](int peer) {
      return heard.contains({rank, peer}) && heard.at({rank, peer}) &&
             (!heard.contains({peer, rank}) || heard.at({peer, rank}));
    });
    return peers;
  };
  const auto check = [&](int rank) {
    if (deaths.contains(rank)) return failed(deaths.at(rank), "Look for the cause with: sudo dmesg | tail");
    if (!heard.contains({rank, (rank + 1) % count})) return skipped("the job ended early on another host");
    std::set<int> unreached = unreached_by(rank);
    // A neighbour that reaches nobody is no mark against a host that reaches its other one.
    if (unreached.size() < neighbours(rank).size())
      std::erase_if(unreached, [&](int peer) { return unreached_by(peer).size() == 2; });
    if (unreached.empty()) return passed("its rank started, and exchanged messages");
    if (!deaths.empty()) return skipped("the job ended early on another host");
    std::vector<std::string> names;
    for (const int peer : unreached) names.push_back(hosts[peer]);
    return failed(
        fmt::format("its rank started, but exchanged no message with {}", join(names, " or ")),
        "MPI needs TCP between the hosts on any port. Find the rule with 'sudo nft list ruleset', or: sudo "
        "iptables -I INPUT -p tcp -s NETWORK -j ACCEPT");
  };
  Results results;
  for (int rank = 0; rank < count; ++rank) results.push_back(check(rank));
  return results;
}

MpiTrial try_mpi(const Checkup& found, const std::vector<bool>& fit, const run::Mpirun& mpirun,
                 const run::OnProgress& on_progress) {
  MpiTrial trial{.hosts = Results(fit.size(), skipped("a check that it depends on did not pass"))};
  std::vector<std::size_t> hosts;
  for (std::size_t host = 0; host < fit.size(); ++host) {
    if (fit[host]) hosts.push_back(host);
  }
  for (int attempts = 0; attempts < most_attempts && !hosts.empty(); ++attempts) {
    const Attempt attempt = attempt_on(found, hosts, mpirun, on_progress);
    std::vector<std::string> names;
    for (const std::size_t host : hosts) {
      names.push_back(found.hosts[host].choice.name);
      trial.hosts[host] = skipped("the job did not start");
    }
    if (attempt.problems.empty()) {
      auto results = judge_ring(names, attempt.records);
      for (std::size_t rank = 0; rank < hosts.size(); ++rank)
        trial.hosts[hosts[rank]] = std::move(results[rank]);
      break;
    }
    Dictionary culprits;
    for (const auto& problem : attempt.problems) {
      if (!problem.host.empty()) culprits.try_emplace(problem.host, problem.message);
    }
    if (culprits.empty() || (culprits.size() == hosts.size() && hosts.size() > 1)) {
      trial.untraced = failed(failure_from(attempt.problems).message, way_to_debug(found, names.front()));
      break;
    }
    std::erase_if(hosts, [&](std::size_t host) {
      const auto culprit = culprits.find(found.hosts[host].choice.name);
      if (culprit != culprits.end())
        trial.hosts[host] = failed(culprit->second, way_to_debug(found, culprit->first));
      return culprit != culprits.end();
    });
  }
  return trial;
}

}  // namespace mndiag::doctor
