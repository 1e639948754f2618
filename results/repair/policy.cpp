#include "results/repair/policy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <functional>

#include "results/model/failure.hpp"
#include "results/model/host_list.hpp"
#include "results/model/text.hpp"
#include "results/model/text_file.hpp"
#include "results/repair/placeholders.hpp"
#include "results/settings/setting.hpp"

namespace mndiag::repair {
namespace {

constexpr int policy_format_version = 1;

Remedy ceiling_of(const Setting& setting) {
  if (setting.node.is_boolean()) return setting.node.as_boolean()->get() ? Remedy::replace : Remedy::none;
  const auto remedy = setting.node.is_string() ? action_named(setting.text()) : std::nullopt;
  if (!remedy) setting.must_be(R"(true, false, or the heaviest action that is allowed, such as "reset-gpu")");
  return *remedy;
}

void read_automatic(const Setting& table, RepairPolicy& policy) {
  std::map<std::string, Setting::Reader> readers;
  for (const auto name : names_of<FaultSource>()) {
    readers[std::string(name)] = [&policy, name](const Setting& s) {
      policy.automatic_by_source[*named<FaultSource>(name)] = ceiling_of(s);
    };
  }
  readers["xid"] = [&](const Setting& xids) {
    xids.each([&](const Setting& s) {
      const auto xid = parse_integer(s.name);
      if (!xid || *xid < 1 || *xid > 99'999) s.must_be("an Xid's number");
      policy.automatic_by_xid[static_cast<int>(*xid)] = ceiling_of(s);
    });
  };
  table.members(readers);
}

void read_action(const Setting& table, RepairPolicy& policy) {
  const auto remedy = action_named(table.name);
  if (!remedy || remedy == Remedy::none)
    table.must_be("restart-job, restart-service, reset-link, isolate-port, reset-gpu, reboot or replace");
  SiteCommand& command = policy.commands[*remedy];
  table.members({{"command",
                  [&](const Setting& s) {
                    command.arguments = s.arguments();
                    command.arguments =
                        s.checked_at_line([&] { return with_known_placeholders(command.arguments); });
                  }},
                 {"timeout", [&](const Setting& s) { command.timeout = s.seconds(1); }},
                 {"settle", [&](const Setting& s) { command.settle = s.seconds(); }}});
  if (command.arguments.empty()) table.must_be("given a command");
}

void read_limits(const Setting& table, RepairLimits& limits) {
  const auto time = [](double& value) { return [&value](const Setting& s) { value = s.seconds(); }; };
  table.members(
      {{"max_evidence_age", time(limits.max_evidence_age)},
       {"cool_down", time(limits.cool_down)},
       {"memory", time(limits.memory)},
       {"idle_timeout", time(limits.idle_timeout)},
       {"return_timeout", time(limits.return_timeout)},
       {"max_fleet_percent", [&](const Setting& s) { limits.max_fleet_percent = s.number(0, 100); }},
       {"fleet_size",
        [&](const Setting& s) { limits.fleet_size = static_cast<std::size_t>(s.number(1, 1e6)); }}});
}

std::vector<std::string> host_names_in(const Setting& setting) {
  const std::string list = join(setting.arguments(), ";");
  return setting.checked_at_line([&] {
    std::vector<std::string> names;
    if (list.empty()) return names;
    for (const auto& host : parse_host_list(list).hosts) names.push_back(host.name);
    return names;
  });
}

void read_diagnostic(const Setting& table, DiagnosticPolicy& diagnostic) {
  table.members({{"run", [&](const Setting& s) { diagnostic.run = s.text(); }},
                 {"level", [&](const Setting& s) { diagnostic.level = s.text(); }},
                 {"fabric_run", [&](const Setting& s) { diagnostic.fabric_run = s.text(); }},
                 {"backend",
                  [&](const Setting& s) {
                    diagnostic.backend = named<Backend>(lower_case(s.text()));
                    if (!diagnostic.backend) s.must_be(R"("cuda" or "cpu")");
                  }},
                 {"seconds", [&](const Setting& s) { diagnostic.duration = s.seconds(1); }},
                 {"arguments", [&](const Setting& s) { diagnostic.arguments = s.arguments(); }},
                 {"peers", [&](const Setting& s) { diagnostic.peers = host_names_in(s); }}});
}

void read_policy(const Setting& file, RepairPolicy& policy) {
  file.members(
      {{"format_version",
        [](const Setting& s) {
          if (s.node.value<int>() != policy_format_version) s.must_be("1 for this mndiag");
        }},
       {"scheduler",
        [&](const Setting& s) {
          policy.scheduler = named<Scheduler>(lower_case(s.text()));
          if (!policy.scheduler) s.must_be(R"("slurm", "kubernetes" or "none")");
        }},
       {"automatic", [&](const Setting& s) { read_automatic(s, policy); }},
       {"actions",
        [&](const Setting& s) { s.each([&](const Setting& action) { read_action(action, policy); }); }},
       {"limits", [&](const Setting& s) { read_limits(s, policy.limits); }},
       {"diagnostic", [&](const Setting& s) { read_diagnostic(s, policy.diagnostic); }}});
}

}  // namespace

bool RepairPolicy::allows(Remedy remedy, const FaultKind& kind) const {
  if (kind.xid && automatic_by_xid.contains(*kind.xid)) return remedy <= automatic_by_xid.at(*kind.xid);
  return automatic_by_source.contains(kind.source) && remedy <= automatic_by_source.at(kind.source);
}

RepairPolicy parse_repair_policy(std::string_view text, const std::string& path) {
  RepairPolicy policy{.path = path};
  read_settings(text, "the policy " + quote(path), "See POLICY in mndiag-repair(1).",
                [&](const Setting& file) { read_policy(file, policy); });
  return policy;
}

RepairPolicy read_repair_policy(const std::string& path) {
  return parse_repair_policy(read_user_file(path, "policy", 256U << 10U), std::filesystem::absolute(path));
}

}  // namespace mndiag::repair
