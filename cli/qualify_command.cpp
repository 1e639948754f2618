#include <fmt/format.h>

#include "cli/fleet_command_base.hpp"
#include "results/baselines/context.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"

namespace mndiag::cli {
namespace {

class QualifyCommand final : public FleetCommand {
 public:
  QualifyCommand() { run_options.may_qualify = true; }

 private:
  void declare(Options& options) override {
    options.text("--level", "LEVEL", level_,
                 "quick (30 s), standard (ten minutes; the default) or burn-in (three hours)");
    FleetCommand::declare(options);
  }

  int run(Console& console) override {
    std::string level = lower_case(trim(level_));
    std::ranges::replace(level, '_', '-');
    if (level == "burnin") level = "burn-in";
    if (!level.empty() &&
        std::ranges::count(catalogue::qualification_parameters().parameters.front().choices, level) == 0)
      throw_usage(fmt::format("--level must be quick, standard or burn-in, not {}", quote(level_)),
                  "See 'mndiag qualify --help'.");
    if (!level.empty()) run_options.parameters.push_back("level=" + level);
    // It may come from a configuration file that all commands share.
    if (std::exchange(run_options.workload, catalogue::qualification) != RunOptions().workload)
      notices.emplace_back("--run has no effect: a qualification chooses its own workloads.");
    return FleetCommand::run(console);
  }

  void add_plan(const sweep::SweepRequest& request, Json& plan, std::string& text) const override {
    std::vector<rendering::Row> rows{{"Stage", "Planned", "Run"}};
    for (const auto& stage : catalogue::stages_of(request.run.parameters, request.run.has_map())) {
      plan["stages"].push_back({{"name", stage.name},
                                {"workload", stage.workload},
                                {"parameters", rendering::parameters_json(stage.parameters)},
                                {"planned_seconds", stage.planned_seconds}});
      Dictionary own = stage.parameters;
      std::erase_if(own, [](const auto& parameter) {
        return parameter.first.starts_with("openmpi.") || parameter.second == "false";
      });
      rows.push_back({stage.name, fmt::format("{} s", stage.planned_seconds), baselines::settings_text(own)});
    }
    text += "\n" + rendering::columns(rows, Console::style());
  }

  std::string level_;
};

}  // namespace

CommandEntry qualify_command() {
  return {"qualify",
          CommandKind::testing,
          "Test memory, arithmetic, copies, links and load, for one verdict on each host and GPU.",
          {"mndiag qualify --hostList node07 --level quick --strict"},
          [] { return std::make_unique<QualifyCommand>(); }};
}

}  // namespace mndiag::cli
