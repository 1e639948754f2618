#include <fmt/format.h>

#include "cli/command.hpp"
#include "results/model/text.hpp"
#include "results/rendering/document.hpp"
#include "workloads/catalogue/catalogue.hpp"

namespace mndiag {
namespace {

Json group_json(const ParameterGroup& group) {
  Json parameters = Json::array();
  for (const auto& spec : group.parameters) {
    Json& parameter = parameters.emplace_back(
        Json{{"name", spec.name}, {"type", name_of(spec.type)}, {"default", nullptr}, {"help", spec.help}});
    if (!spec.default_value.empty())
      parameter["default"] = parameters_json({{"value", spec.default_value}})["value"];
    if (!spec.choices.empty()) parameter["choices"] = spec.choices;
    if (spec.maximum > spec.minimum) parameter.update({{"minimum", spec.minimum}, {"maximum", spec.maximum}});
  }
  return {{"name", group.name},
          {"summary", group.summary},
          {"parameters", parameters},
          {"ignored", group.ignored}};
}

std::string group_text(const ParameterGroup& group) {
  std::vector<Row> rows;
  for (const auto& spec : group.parameters) {
    const std::string allowed = allowed_values(spec);
    const bool shows_default =
        !spec.default_value.empty() && (spec.type != ParameterType::flag || spec.is_switch());
    rows.push_back({fmt::format("{}.{}{}{}", group.name, spec.name, shows_default ? "=" : "",
                                shows_default ? spec.default_value : ""),
                    allowed.empty() ? spec.help : fmt::format("{} ({})", spec.help, allowed)});
  }
  std::string text =
      paragraph(group.name + ": ", group.summary, Console::style()) + columns(rows, Console::style(), 2);
  if (!group.ignored.empty())
    text += paragraph("  Accepted from DCGM, and ignored: ", join(group.ignored, ", "), Console::style());
  return text;
}

class ListCommand final : public CliCommand {
  void declare(Options& /*options*/) override {}

  int run(Console& console) override {
    Json document = document_header("list");
    std::string text;
    for (const auto& workload : workloads()) {
      document["workloads"].push_back(group_json(workload));
      text += group_text(workload) + "\n";
    }
    document["openmpi"] = group_json(open_mpi_parameters());
    console.print(console.json ? document_text(document) : text + group_text(open_mpi_parameters()));
    return 0;
  }
};

}  // namespace

CommandEntry list_command() {
  return {"list", "Show the workloads and their parameters.", [] { return std::make_unique<ListCommand>(); }};
}

}  // namespace mndiag
