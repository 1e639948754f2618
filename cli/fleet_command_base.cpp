#include "cli/fleet_command_base.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "orchestrator/run/diagnose.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/rendering/table.hpp"

namespace mndiag::cli {

void FleetCommand::declare(Options& options) {
  options.text("--group-by", "KIND", group_by_,
               "domain (NVLink; the default without --group-size), rack or leaf");
  options.integer("--group-size", "N", request_.group_size, 1, max_hosts,
                  "The most hosts in a group (a whole domain or rack, otherwise 8)");
  options.integer("--max-concurrent", "N", max_concurrent_, 1, 1024, "The most groups at once (32)");
  options.number("--min-coverage", "PERCENT", request_.min_coverage_percent, 0, 100,
                 "How many of the hosts must pass (100)");
  options.seconds("--budget", request_.budget_seconds,
                  "End within this time, as 900, 15m or 2h; longest untested first");
  options.text("--partition", "NAME", request_.partition, "Take this partition's idle nodes through Slurm");
  options.text("--reservation", "NAME", request_.reservation,
               "With --partition, take the nodes of this reservation");
  run_options.declare(options);
  outputs_.declare(options);
  head_.declare(options);
  options.flag("--strict", strict_, "Exit with 1 on Fail and 3 on Skip");
  options.flag("--isolate", isolate_, "Has no effect: this always does");
  options.flag("--dry-run", dry_run_, "Show the groups, and contact no host");
  options.flag("--quiet", quiet_, "Print nothing on a Pass without a new warning");
  options.flag("-v,--verbose", verbose_, "Show progress even without a terminal");
}

int FleetCommand::run(Console& console) {
  outputs_.check();
  complete_request();
  if (dry_run_) note_hosts_off_the_map(request_.run);
  if (dry_run_) return show_groups(console);
  rendering::SweepReport report =
      head_.perform(serve::sweep_operation, request_, run_options.reach, verbose_, quiet_);
  outputs_.write(report);
  show(console, report);
  return exit_status(report.status, report.failure, strict_);
}

void FleetCommand::complete_request() {
  const auto group_by = named<sweep::GroupBy>(lower_case(group_by_));
  if (!group_by_.empty() && (!group_by || group_by == sweep::GroupBy::size))
    throw_usage(fmt::format("--group-by must be domain, rack or leaf, not {}", quote(group_by_)));
  request_.group_by =
      group_by.value_or(request_.group_size > 0 ? sweep::GroupBy::size : sweep::GroupBy::domain);
  request_.limits_every_stage = max_concurrent_ > 0;
  if (max_concurrent_ > 0) request_.max_concurrent = max_concurrent_;

  if (request_.partition.empty() && !request_.reservation.empty())
    throw_usage("--reservation needs --partition");
  if (!request_.partition.empty() && request_.reservation.empty())
    request_.reservation = os::environment_variable("SALLOC_RESERVATION");
  if (!request_.partition.empty() && run_options.reach.uses_kubernetes())
    throw_usage("--partition is Slurm's, and cannot go with --transport kubernetes");
  run_options.reach.may_be_empty = !request_.partition.empty();
  request_.run = run_options.request();
  if (request_.group_by == sweep::GroupBy::leaf && !request_.run.has_map())
    throw_usage("--group-by leaf needs the network's map", "Give --topology FILE, or --topology auto.");
  request_.run.notices.insert(request_.run.notices.end(), notices.begin(), notices.end());
  for (const auto& notice : head_.address(run_options.reach).notices) request_.run.notices.push_back(notice);
}

int FleetCommand::show_groups(Console& console) const {
  const auto groups = sweep::planned_groups(request_);
  rendering::SweepReport report = blank();
  report.notices = request_.run.notices;
  report.notices.emplace_back("The hosts' domains, models and state may change these groups.");
  Json document = rendering::sweep_document(report);
  document["dry_run"] = {{"groups", groups}};
  std::vector<rendering::Row> rows{{"Group", "Hosts"}};
  for (const auto& group : groups) rows.push_back({std::to_string(rows.size()), fold_host_names(group)});
  std::string text = rendering::columns(rows, Console::style());
  add_plan(request_, document["dry_run"], text);
  if (console.json) console.print_document(document);
  if (!console.json) {
    console.print("This is a dry run: no host was contacted.\n\n" + text +
                  rendering::notices_text(report.notices, Console::style()));
  }
  return 0;
}

void FleetCommand::show_failure(Console& console, const std::string& /*name*/, const Failure& failure) {
  rendering::SweepReport report = blank();
  report.failure = failure;
  if (!dry_run_) outputs_.write(report);
  show(console, report);
}

rendering::SweepReport FleetCommand::blank() const {
  rendering::SweepReport report{.run = run::blank_report(request_.run).run};
  report.run.id.clear();
  if (run_options.may_qualify) report.qualification.emplace();
  return report;
}

void FleetCommand::show(Console& console, const rendering::SweepReport& report) const {
  if (console.json) {
    console.print_document(rendering::sweep_document(report));
  } else if (!quiet_ || report.status != Status::Pass || has_new_warning(report.findings)) {
    console.print_table([&](const auto& style) { return rendering::sweep_table(report, style); },
                        report.failure, report.verdict.has_value());
  }
}

}  // namespace mndiag::cli
