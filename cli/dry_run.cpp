#include "cli/dry_run.hpp"

#include <fmt/format.h>

#include "orchestrator/run/diagnose.hpp"
#include "orchestrator/run/mpirun_command.hpp"
#include "results/baselines/context.hpp"
#include "results/model/racks.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/table.hpp"
#include "version.hpp"

namespace mndiag::cli {
namespace {

std::vector<std::string> planned_command(const run::RunRequest& request) {
  run::Mpirun mpirun{run::mpirun_path()};
  try {
    mpirun = run::find_mpirun();
  } catch (const CannotProceed&) {
    // A plan can be shown on a machine that could not carry it out.
  }
  return run::mpirun_arguments(mpirun, request, {},
                               run::state_directory(request.state_dir) / "runs/ID/hostfile", "ID");
}

Json plan_document(const run::RunRequest& request) {
  Report report = run::blank_report(request);
  report.run.id.clear();
  report.notices = request.notices;
  for (const auto& host : request.hosts) {
    HostReport& planned = report.hosts.emplace_back(HostReport{.name = host.name, .version = version});
    planned.rack = rack_of(request.racks, host.name);
    const bool one_cpu = host.devices.empty() && request.expect.backend == Backend::cpu;
    for (const int id : one_cpu ? std::vector{0} : host.devices)
      planned.devices.push_back({.info = {.id = id}});
  }
  Json document = rendering::result_document(report);
  document["dry_run"] = {{"host_list", host_list_text(request.hosts)},
                         {"startup_timeout", request.startup_seconds},
                         {"stall_timeout", request.stall_seconds},
                         {"timeout", request.timeout_seconds},
                         {"mpirun", planned_command(request)}};
  return document;
}

}  // namespace

void show_plan(Console& console, const run::RunRequest& request) {
  if (console.json) return console.print_document(plan_document(request));
  std::vector<rendering::Row> rows{
      {"Workload", fmt::format("{} on the {} back end", request.workload, name_of(request.expect.backend))},
      {"Hosts",
       fmt::format("{} ({})", host_list_text(request.hosts), count_of(request.hosts.size(), "host"))},
      {"Parameters", baselines::settings_text(request.parameters)},
      {"Time limits", fmt::format("{} s to start, {} s without progress, {} s in all",
                                  request.startup_seconds, request.stall_seconds, request.timeout_seconds)},
      {"Run folder", (run::state_directory(request.state_dir) / "runs/ID").string()},
  };
  if (request.has_map()) {
    const auto switches = std::ranges::count_if(request.topology.nodes, &FabricNode::is_switch);
    rows.push_back({"Map", request.discovers_topology
                               ? "from the fabric, or else from Slurm"
                               : fmt::format("{} switches, {} adapters and {}", switches,
                                             std::ssize(request.topology.nodes) - switches,
                                             count_of(request.topology.cables.size(), "cable"))});
  }
  if (!request.labels.empty()) rows.push_back({"Labels", baselines::settings_text(request.labels)});
  for (const auto& drill : request.drills) {
    rows.push_back(
        {"Drill", fmt::format("{} on {}", name_of(drill.kind),
                              drill.device ? device_name(drill.host, *drill.device) : drill.host)});
  }
  rows.push_back({"Command", shell_command(planned_command(request))});
  console.print("This is a dry run: no host was contacted.\n\n" + rendering::columns(rows, Console::style()) +
                rendering::notices_text(request.notices, Console::style()));
}

}  // namespace mndiag::cli
