#include "results/attribution/matching/rule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "results/attribution/hangs/ras_report.hpp"
#include "results/attribution/matching/line_match.hpp"
#include "results/attribution/matching/rule_file.hpp"
#include "results/model/text.hpp"

namespace mndiag::attribution {
namespace {

constexpr std::size_t most_rules = 5000;

// In the order of matching: what is particular comes before what is general.
std::vector<RuleText> built_in_files() {
  return {
      {
          "xid.toml",
#include "xid.toml.inc"
      },
      {
          "hangs.toml",
#include "hangs.toml.inc"
      },
      {
          "fabric.toml",
#include "fabric.toml.inc"
      },
      {
          "host.toml",
#include "host.toml.inc"
      },
      {
          "slurm.toml",
#include "slurm.toml.inc"
      },
      {
          "kubernetes.toml",
#include "kubernetes.toml.inc"
      },
      {
          "launch.toml",
#include "launch.toml.inc"
      },
      {
          "cuda.toml",
#include "cuda.toml.inc"
      },
      {
          "nccl.toml",
#include "nccl.toml.inc"
      },
      {
          "frameworks.toml",
#include "frameworks.toml.inc"
      },
      {
          "application.toml",
#include "application.toml.inc"
      },
  };
}

void add_rules(const std::vector<RuleText>& files, std::vector<ParsedRule>& rules) {
  std::set<std::string> replacements;
  for (const auto& earlier : rules) replacements.insert(earlier.rule.name);
  std::map<std::string, std::string> places;
  for (const auto& file : files) {
    for (auto& parsed : parse_rule_file(file)) {
      const auto [other, is_new] = places.emplace(parsed.rule.name, parsed.place);
      if (!is_new)
        throw_rule_mistake(parsed.place, fmt::format("{} is also the name of the rule at {}",
                                                     quote(other->first), other->second));
      if (places.size() > most_rules)
        throw_rule_mistake(parsed.place, fmt::format("there are more than {} rules", most_rules));
      if (!replacements.contains(parsed.rule.name)) rules.push_back(std::move(parsed));
    }
  }
}

void check_references(const CompiledRules& all, const Rule& rule, const std::string& place) {
  const auto check = [&](const std::string& name) {
    if (all.named(name) == nullptr) throw_rule_mistake(place, "there is no rule named " + quote(name));
  };
  for (const auto* names : {&rule.explains, &rule.explains_anywhere, &rule.clears})
    std::ranges::for_each(*names, check);
  for (const auto& name : rule.supports) {
    if (std::ranges::count(cause_domains(), name) == 0) check(name);
  }
  if (!rule.unlike.empty()) check(rule.unlike);
  if (rule.recurring.empty()) return;
  check(rule.recurring);
  if (all.named(rule.recurring)->domain.empty())
    throw_rule_mistake(place, quote(rule.recurring) + " has no domain");
}

void check_examples(const CompiledRules& all, const Rule& rule, const std::string& place) {
  for (const auto& example : rule.examples) {
    const auto match = match_line(all, example, parse_prefix(example));
    const Rule* taker = match.event ? match.event->rule : progress_rule(all, example);
    if (taker == &rule) continue;
    throw_rule_mistake(place,
                       fmt::format("the example {} {}", quote(example),
                                   taker != nullptr ? "is matched instead by " + quote(taker->name)
                                                    : "lacks the keywords or does not fit the pattern"));
  }
}

}  // namespace

CompiledRules::CompiledRules(const std::vector<RuleText>& extra) {
  std::vector<ParsedRule> parsed;
  add_rules(extra, parsed);
  // The user's rules may rightly take a built-in rule's example.
  const std::size_t with_checked_examples = extra.empty() ? most_rules : parsed.size();
  add_rules(built_in_files(), parsed);
  for (auto& each : parsed) rules.push_back(std::move(each.rule));

  std::map<std::string, std::vector<const Rule*>> users;
  for (auto& rule : rules) {
    rule.order = &rule - rules.data();
    if (rule.role == RuleRole::progress) progress.push_back(&rule);
    if (!rule.needs_keyword) without_keywords.push_back(&rule);
    for (const auto& keyword : rule.role == RuleRole::progress ? std::vector<std::string>{} : rule.keywords)
      users[keyword].push_back(&rule);
  }
  // These bring the scanner to sacct's header, and to a journal record whose message is an array of bytes.
  for (const char* keyword : {"ExitCode", "NodeList", "MESSAGE\":[", "MESSAGE\" : [", "MESSAGE\": ["})
    users[keyword];
  for (const auto& keyword : RasReport::keywords()) users[keyword];
  std::vector<std::string> keywords;
  for (auto& [keyword, its_rules] : users) {
    keywords.push_back(keyword);
    by_keyword.push_back(std::move(its_rules));
  }
  finder = KeywordFinder(std::move(keywords));

  for (const auto& rule : rules) {
    check_references(*this, rule, parsed[rule.order].place);
    if (rule.order < with_checked_examples) check_examples(*this, rule, parsed[rule.order].place);
  }
}

const Rule* CompiledRules::named(std::string_view name) const {
  const auto found = std::ranges::find(rules, name, &Rule::name);
  return found == rules.end() ? nullptr : &*found;
}

const Rule* CompiledRules::for_state(std::string_view state) const {
  const auto found = std::ranges::find_if(
      rules, [&](const Rule& rule) { return std::ranges::count(rule.states, state) > 0; });
  return found == rules.end() ? nullptr : &*found;
}

}  // namespace mndiag::attribution
