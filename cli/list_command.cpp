#include <fmt/format.h>

#include "cli/command.hpp"
#include "results/checks/gpu_models.hpp"
#include "results/model/failure.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/fault_list.hpp"
#include "results/rendering/model_list.hpp"
#include "workloads/catalogue/catalogue.hpp"

namespace mndiag::cli {
namespace {

Json group_json(const catalogue::ParameterGroup& group) {
  Json parameters = Json::array();
  for (const auto& spec : group.parameters) {
    Json& parameter = parameters.emplace_back(
        Json{{"name", spec.name}, {"type", name_of(spec.type)}, {"default", nullptr}, {"help", spec.help}});
    if (!spec.default_value.empty())
      parameter["default"] = rendering::parameters_json({{"value", spec.default_value}})["value"];
    if (!spec.choices.empty()) parameter["choices"] = spec.choices;
    if (spec.maximum > spec.minimum) parameter.update({{"minimum", spec.minimum}, {"maximum", spec.maximum}});
  }
  return {{"name", group.name},
          {"summary", group.summary},
          {"parameters", parameters},
          {"ignored", group.ignored}};
}

std::string group_text(const catalogue::ParameterGroup& group) {
  std::vector<rendering::Row> rows;
  for (const auto& spec : group.parameters) {
    const std::string allowed = catalogue::allowed_values(spec);
    const bool shows_default =
        !spec.default_value.empty() && (spec.type != catalogue::ParameterType::flag || spec.is_switch());
    rows.push_back({fmt::format("{}.{}{}{}", group.name, spec.name, shows_default ? "=" : "",
                                shows_default ? spec.default_value : ""),
                    allowed.empty() ? spec.help : fmt::format("{} ({})", spec.help, allowed)});
  }
  std::string text = rendering::paragraph(group.name + ": ", group.summary, Console::style()) +
                     rendering::columns(rows, Console::style(), 2);
  if (!group.ignored.empty())
    text += rendering::paragraph("  Accepted from DCGM, and ignored: ", join(group.ignored, ", "),
                                 Console::style());
  return text;
}

class ListCommand final : public CliCommand {
  void declare(Options& options) override {
    options.argument("WHAT", what_, "workloads (the default), faults or models", false);
    options.text("--models", "FILE", model_file_, "With models, show the rows of this file too");
  }

  int run(Console& console) override {
    if (lower_case(what_) == "faults") {
      console.print(console.json ? rendering::document_text(rendering::fault_list_document())
                                 : rendering::fault_list_text(Console::style()));
      return 0;
    }
    if (lower_case(what_) == "models") {
      std::vector<GpuModel> models = checks::built_in_models();
      if (!model_file_.empty())
        std::ranges::move(checks::read_model_file(model_file_), std::back_inserter(models));
      console.print(console.json ? rendering::document_text(rendering::model_list_document(models))
                                 : rendering::model_list_text(models, Console::style()));
      return 0;
    }
    if (lower_case(what_) != "workloads")
      throw_usage(fmt::format("list takes workloads, faults or models, not {}", quote(what_)),
                  "See 'mndiag list --help'.");

    Json document = rendering::document_header("list");
    std::string text;
    for (const auto& workload : catalogue::workloads()) {
      document["workloads"].push_back(group_json(workload));
      text += group_text(workload) + "\n";
    }
    document["openmpi"] = group_json(catalogue::open_mpi_parameters());
    console.print(console.json ? rendering::document_text(document)
                               : text + group_text(catalogue::open_mpi_parameters()));
    return 0;
  }

  std::string what_ = "workloads";
  std::string model_file_;
};

}  // namespace

CommandEntry list_command() {
  return {"list",
          CommandKind::managing,
          "Show the workloads and their parameters, the table of faults, or that of GPU models.",
          {"mndiag list", "mndiag list faults"},
          [] { return std::make_unique<ListCommand>(); }};
}

}  // namespace mndiag::cli
