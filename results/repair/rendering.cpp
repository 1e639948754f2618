#include "results/repair/rendering.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/text.hpp"
#include "results/rendering/document.hpp"

namespace mndiag::repair {
namespace {

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json action_json(const RepairAction& action) {
  const Repair& repair = action.repair;
  const HostFault& fault = repair.fault;
  return {{"id", repair.id.empty() ? repair_id(fault, Remedy::none) : repair.id},
          {"host", or_null(fault.host)},
          {"action", remedy_word(repair.remedy)},
          {"state", name_of(action.state)},
          {"reason", action.reason},
          {"fault", or_null(fault.message)},
          {"source", fault.kinds.empty() ? Json() : to_json_value(fault.kind().source)},
          {"code", to_json_value(fault.kind().code)},
          {"remedy", fault.kinds.empty() ? Json() : to_json_value(fault.remedy)},
          {"xid", to_json_value(fault.kind().xid)},
          {"gpus", fault.gpus},
          {"command", action.command},
          {"follows", or_null(repair.follows)},
          {"approved_by", or_null(repair.approved_by)},
          {"run", or_null(repair.run)}};
}

}  // namespace

Json repair_document(const RepairResult& result, bool applied) {
  Json document = rendering::document_header("repair", result.failure);
  document["applied"] = applied;
  document["actions"] = Json::array();
  for (const auto& action : result.actions) document["actions"].push_back(action_json(action));
  return document;
}

std::string repair_table(const RepairResult& result, const rendering::Style& style) {
  if (result.actions.empty()) return "There is nothing to repair.\n";
  std::vector<rendering::Row> rows{{"Id", "Host", "Action", "State", "Reason"}};
  const auto or_dash = [](const std::string& text) { return text.empty() ? "-" : text; };
  std::string advice;
  for (const auto& [repair, state, reason, command, lacks_command] : result.actions) {
    const bool is_ahead = state == ActionState::planned || state == ActionState::needs_approval;
    rows.push_back({or_dash(repair.id), or_dash(repair.fault.host), remedy_word(repair.remedy),
                    std::string(name_of(state)), reason});
    if (is_ahead && !command.empty()) rows.push_back({"", "", "", "", "runs: " + shell_command(command)});
  }
  const auto any_is = [&](ActionState state) {
    return std::ranges::count(result.actions, state, &RepairAction::state) > 0;
  };
  if (any_is(ActionState::planned)) advice += "Nothing has been done. --apply carries out what is planned.\n";
  if (any_is(ActionState::needs_approval))
    advice += "'mndiag repair --approve ID' carries out an action that needs approval.\n";
  if (std::ranges::any_of(result.actions, &RepairAction::lacks_command))
    advice += "An action needs a command for this host: give --policy, as mndiag-repair(1) describes.\n";
  return rendering::columns(rows, style) + (advice.empty() ? "" : "\n" + advice);
}

bool leaves_work_to_do(const RepairResult& result) {
  const auto needs_inspection = [](const RepairAction& action) {
    return !action.repair.fault.inspection.empty();
  };
  if (std::ranges::any_of(result.actions, needs_inspection)) return true;
  std::map<std::string, bool> is_mended;
  for (const auto& action : result.actions)
    is_mended[action.repair.fault.host] =
        action.state == ActionState::done && action.repair.remedy != Remedy::replace;
  return std::ranges::any_of(is_mended, [](const auto& host) { return !host.second; });
}

}  // namespace mndiag::repair
