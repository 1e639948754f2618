#include "results/repair/policy.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <functional>

#include "results/model/failure.hpp"
#include "results/model/host_list.hpp"
#include "results/model/text.hpp"
#include "results/model/text_file.hpp"
#include "results/repair/placeholders.hpp"

namespace mndiag::repair {
namespace {

constexpr int policy_format_version = 1;

// What is wrong, before the file's name is added.
struct PolicyMistake : std::runtime_error {
  PolicyMistake(const toml::source_region& where, std::string_view what)
      : std::runtime_error(fmt::format("line {}: {}", where.begin.line, what)) {}
};

// A value in the file, which knows its name and its line.
struct Setting {
  std::string name;
  const toml::node& node;

  using Reader = std::function<void(const Setting&)>;

  [[noreturn]] void must_be(std::string_view what) const {
    throw PolicyMistake(node.source(), fmt::format("{} must be {}", quote(name), what));
  }

  void each(const Reader& read) const {
    if (!node.is_table()) must_be("a table");
    for (const auto& [key, value] : *node.as_table()) read({std::string(key.str()), value});
  }

  void members(const std::map<std::string, Reader>& readers) const {
    each([&](const Setting& member) {
      std::string key = lower_case(member.name);
      std::ranges::replace(key, '-', '_');
      if (const auto reader = readers.find(key); reader != readers.end()) return reader->second(member);
      std::vector<std::string> known;
      for (const auto& reader : readers) known.push_back(reader.first);
      throw PolicyMistake(member.node.source(), fmt::format("{} is unknown; the keys there are {}",
                                                            quote(member.name), join(known, ", ")));
    });
  }

  [[nodiscard]] std::string text() const {
    if (!node.is_string()) must_be("a text in quotes");
    return node.as_string()->get();
  }

  [[nodiscard]] double number(double least, double most) const {
    const auto value = node.is_number() ? node.value<double>() : std::nullopt;
    if (!value || !(*value >= least && *value <= most))
      must_be(fmt::format("a number from {} to {}", least, most));
    return *value;
  }

  [[nodiscard]] double seconds(double least = 0) const {
    constexpr double year = 365 * 24 * 3600;
    if (!node.is_string()) return number(least, year);
    static const std::map<std::string, double, std::less<>> units{{"", 1},     {"s", 1},    {"m", 60},
                                                                  {"min", 60}, {"h", 3600}, {"d", 24 * 3600}};
    const std::string written = lower_case(text());
    const std::size_t digits = std::min(written.find_first_not_of("0123456789. "), written.size());
    const auto count = parse_real(trim(written.substr(0, digits)));
    const auto unit = units.find(trim(std::string_view(written).substr(digits)));
    if (!count || unit == units.end() || *count * unit->second < least || *count * unit->second > year)
      must_be(fmt::format(R"(a time from {} s to a year, such as "90s", "30m", "2h" or "7d")", least));
    return *count * unit->second;
  }

  // An array, or one text that is split as a shell would.
  [[nodiscard]] std::vector<std::string> arguments() const {
    if (node.is_string()) return checked_at_line([&] { return split_command(text()); });
    if (!node.is_array()) must_be("a text or an array of texts");
    std::vector<std::string> list;
    for (const auto& element : *node.as_array()) list.push_back(Setting{name, element}.text());
    return list;
  }

  [[nodiscard]] Remedy ceiling() const {
    if (node.is_boolean()) return node.as_boolean()->get() ? Remedy::replace : Remedy::none;
    const auto remedy = node.is_string() ? action_named(text()) : std::nullopt;
    if (!remedy) must_be(R"(true, false, or the heaviest action that is allowed, such as "reset-gpu")");
    return *remedy;
  }

  [[nodiscard]] std::vector<std::string> checked_at_line(
      const std::function<std::vector<std::string>()>& parse) const {
    try {
      return parse();
    } catch (const CannotProceed& error) {
      throw PolicyMistake(node.source(), error.what());
    }
  }
};

void read_automatic(const Setting& table, RepairPolicy& policy) {
  std::map<std::string, Setting::Reader> readers;
  for (const auto name : names_of<FaultSource>()) {
    readers[std::string(name)] = [&policy, name](const Setting& s) {
      policy.automatic_by_source[*named<FaultSource>(name)] = s.ceiling();
    };
  }
  readers["xid"] = [&](const Setting& xids) {
    xids.each([&](const Setting& s) {
      const auto xid = parse_integer(s.name);
      if (!xid || *xid < 1 || *xid > 99'999) s.must_be("an Xid's number");
      policy.automatic_by_xid[static_cast<int>(*xid)] = s.ceiling();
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
          const std::string name = lower_case(s.text());
          if (name != "slurm" && name != "none") s.must_be(R"("slurm" or "none")");
          policy.uses_slurm = name == "slurm";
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
  try {
    try {
      read_policy({"the file", toml::parse(text)}, policy);
    } catch (const toml::parse_error& error) {
      throw PolicyMistake(error.source(), printable(error.description()));
    }
  } catch (const PolicyMistake& mistake) {
    throw_usage(fmt::format("the policy {}, {}", quote(path), mistake.what()),
                "See POLICY in mndiag-repair(1).");
  }
  return policy;
}

RepairPolicy read_repair_policy(const std::string& path) {
  return parse_repair_policy(read_user_file(path, "policy", 256U << 10U), std::filesystem::absolute(path));
}

}  // namespace mndiag::repair
