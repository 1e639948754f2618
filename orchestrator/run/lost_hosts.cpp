#include "orchestrator/run/lost_hosts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "orchestrator/kubernetes/agent_pods.hpp"
#include "orchestrator/run/inquest.hpp"
#include "results/model/ranges.hpp"

namespace mndiag::run {
namespace {

// That the head still reaches itself is no sign that its network works.
bool has_lost_every_host(const Fleet& fleet) {
  std::size_t remote = 0;
  std::size_t remote_up = 0;
  bool any_up = false;
  for (std::size_t host = 0; host < fleet.size(); ++host) {
    any_up |= fleet.is_up(host);
    if (transport::is_local_host(fleet.name(host))) continue;
    ++remote;
    remote_up += fleet.is_up(host) ? 1 : 0;
  }
  return !any_up || (remote > 1 && remote_up == 0);
}

std::vector<std::size_t> unexamined_hosts(const Fleet& fleet, const Journal& journal) {
  std::vector<std::size_t> hosts;
  for (std::size_t host = 0; host < fleet.size(); ++host) {
    if (!fleet.is_up(host) && !journal.is_loss_examined(host)) hosts.push_back(host);
  }
  return hosts;
}

// A kubelet reports a pod's end late, and Kubernetes takes up to 50 s to give up on a node.
kubernetes::Losses await_word_of_kubernetes(const RunContext& run, const std::vector<std::string>& nodes) {
  for (const auto deadline = os::from_now(os::Seconds(60));;) {
    auto asking = std::async(std::launch::async, kubernetes::examine_losses, run.request.access.pods, nodes);
    run.fleet.wait_until([&] { return asking.wait_for(os::Seconds(0)) == std::future_status::ready; });
    kubernetes::Losses losses = asking.get();
    if (!losses.troubles.empty() || losses.unready.size() == nodes.size() || os::Clock::now() > deadline)
      return losses;
    run.fleet.wait_until([] { return false; }, os::from_now(os::Seconds(2)));
  }
}

// An agent is lost with its pod, or with its stream through the API server, and neither is a verdict on the
// node. Only a node that Kubernetes has lost too is at fault.
void examine_lost_nodes(const RunContext& run, Journal& journal) try {
  const auto lost = unexamined_hosts(run.fleet, journal);
  std::vector<std::string> names;
  for (const std::size_t host : lost) names.push_back(run.fleet.name(host));
  auto [unready, troubles] = await_word_of_kubernetes(run, names);
  for (const std::size_t host : lost) {
    const std::string& name = run.fleet.name(host);
    if (std::ranges::count(unready, name) > 0 && !has_lost_every_host(run.fleet)) {
      journal.add_examined_loss(host, "");
    } else if (std::ranges::count(troubles, name, &Problem::host) == 0) {
      troubles.push_back(*run.fleet.problem(host));
    }
  }
  if (!troubles.empty()) throw CannotProceed(troubles);
} catch (const CannotProceed&) {
  for (const std::size_t host : unexamined_hosts(run.fleet, journal))
    journal.add_examined_loss(host, "it was reached through Kubernetes");
  throw;
}

}  // namespace

void examine_lost_hosts(const RunContext& run, Journal& journal) {
  Fleet& fleet = run.fleet;
  if (unexamined_hosts(fleet, journal).empty()) return;
  if (run.request.access.transport == transport::Transport::kubernetes)
    return examine_lost_nodes(run, journal);
  std::map<std::size_t, verdicts::DropoutCause> causes;
  if (!has_lost_every_host(fleet)) causes = hold_inquest(fleet, choose_network(run.plan));

  constexpr const char* check_the_head =
      "Check the head's link, firewall and load, or choose another head with --hostEngineAddress.";
  if (has_lost_every_host(fleet)) {
    for (const std::size_t host : unexamined_hosts(fleet, journal))
      journal.add_examined_loss(host, "the head lost every host");
    std::vector<Problem> problems = fleet.problems();
    if (fleet.size() > 1)
      problems.push_back({Stage::connection, "", "the head lost every host, which points to its own network",
                          check_the_head});
    throw CannotProceed(problems);
  }

  std::vector<std::string> lost_by_head;
  for (const std::size_t host : unexamined_hosts(fleet, journal)) {
    switch (causes.at(host)) {
      case verdicts::DropoutCause::host: journal.add_examined_loss(host, ""); break;
      case verdicts::DropoutCause::doubtful:
        journal.add_examined_loss(host, "only the head is known to be unable to reach it");
        break;
      case verdicts::DropoutCause::head:
        journal.add_examined_loss(host, "the head's other connections are in trouble too");
        lost_by_head.push_back(fleet.name(host));
    }
  }
  if (lost_by_head.empty()) return;
  throw CannotProceed(Stage::connection,
                      fmt::format("the head's own network is in trouble: it lost {}, and most of its other "
                                  "connections lose packets or stall",
                                  fold_host_names(lost_by_head)),
                      check_the_head);
}

}  // namespace mndiag::run
