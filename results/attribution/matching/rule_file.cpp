#include "results/attribution/matching/rule_file.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>

#include "results/attribution/hangs/stuck_ranks.hpp"
#include "results/logs/xid_decoding.hpp"
#include "results/model/failure.hpp"
#include "results/model/text.hpp"
#include "results/settings/toml_text.hpp"

namespace mndiag::attribution {
namespace {

using Words = std::vector<std::string>;

template <class Enum>
Words words_of() {
  return {names_of<Enum>().begin(), names_of<Enum>().end()};
}

// Reads a table's members by type, and knows which were never asked for.
class TableReader {
 public:
  TableReader(const toml::table& table, std::string_view file) : table_(table), file_(file) {}

  [[nodiscard]] std::string place(std::string_view key = "") const {
    const toml::node* node = table_.get(key);
    return fmt::format("{}:{}", printable(file_),
                       std::max(1U, (node != nullptr ? *node : table_).source().begin.line));
  }

  void require(bool holds, std::string_view key, std::string_view complaint) const {
    if (!holds) throw_rule_mistake(place(key), fmt::format("'{}' {}", printable(key), complaint));
  }

  const toml::node* take(std::string_view key) {
    known_.emplace_back(key);
    return table_.get(key);
  }

  // One value stands for a list of one.
  template <class T>
  std::vector<T> list(std::string_view key, std::string_view what) {
    std::vector<T> values;
    const auto add = [&](const toml::node& node) {
      require(node.is<T>(), key, fmt::format("must be {}", what));
      values.push_back(*node.value<T>());
    };
    const toml::node* node = take(key);
    if (node != nullptr && node->is_array()) std::ranges::for_each(*node->as_array(), add);
    if (node != nullptr && !node->is_array()) add(*node);
    return values;
  }

  template <class T>
  T one(std::string_view key, std::string_view what, const T& otherwise) {
    const auto values = list<T>(key, what);
    require(values.size() <= 1, key, fmt::format("must be {}, not a list", what));
    return values.empty() ? otherwise : values.front();
  }

  std::string text(std::string_view key) { return one<std::string>(key, "text in quotes", ""); }
  Words texts(std::string_view key) { return list<std::string>(key, "text in quotes"); }
  bool flag(std::string_view key, bool otherwise) { return one(key, "true or false", otherwise); }

  int number(std::string_view key, int otherwise, int most) {
    const auto value = one<std::int64_t>(key, "a whole number", otherwise);
    require(value == otherwise || (value >= 1 && value <= most), key,
            fmt::format("must be from 1 to {}", most));
    return static_cast<int>(value);
  }

  [[nodiscard]] std::string among(std::string_view key, const std::string& value,
                                  const Words& allowed) const {
    std::string word = lower_case(trim(value));
    require(std::ranges::count(allowed, word) > 0, key,
            fmt::format("cannot be {}; it is one of {}", quote(value), join(allowed, ", ")));
    return word;
  }

  std::string word(std::string_view key, const Words& allowed) {
    const std::string value = text(key);
    return value.empty() ? value : among(key, value, allowed);
  }

  template <class Enum>
  Enum choice(std::string_view key, Enum otherwise) {
    return named<Enum>(word(key, words_of<Enum>())).value_or(otherwise);
  }

  void refuse_the_rest() const {
    for (const auto& [key, value] : table_) {
      if (std::ranges::count(known_, key.str()) > 0) continue;
      require(false, key.str(), fmt::format("is not known here{}", suggestion(key.str(), known_)));
    }
  }

 private:
  const toml::table& table_;
  std::string_view file_;
  Words known_;
};

Pattern compile_pattern(const TableReader& reader, std::string_view key, const std::string& text) {
  if (text.empty()) return {};
  RE2::Options options(RE2::Latin1);  // So that "." passes over bytes that are not UTF-8.
  options.set_log_errors(false);
  Pattern pattern{std::make_unique<const RE2>(text, options), {}};
  reader.require(pattern.expression->ok(), key,
                 "is not an RE2 expression: " + printable(pattern.expression->error()));
  for (const auto& [group, name] : pattern.expression->CapturingGroupNames()) {
    // RE2 refuses a name twice, so alternatives write host, host2 and so on.
    const auto capture = named<Capture>(name.substr(0, name.find_first_of("0123456789")));
    reader.require(
        capture.has_value(), key,
        fmt::format("captures {}, which is none of {}", quote(name), join(words_of<Capture>(), ", ")));
    pattern.captures.emplace_back(group, *capture);
  }
  return pattern;
}

void read_selection(TableReader& reader, Rule& rule) {
  rule.keywords = reader.texts("keywords");
  for (const auto& keyword : rule.keywords) {
    reader.require(keyword.size() >= KeywordFinder::shortest_keyword && keyword.size() <= 200 &&
                       !contains(keyword, "\n"),
                   "keywords", "must each be 4 to 200 characters on one line");
  }
  rule.pattern = compile_pattern(reader, "pattern", reader.text("pattern"));
  rule.unless = compile_pattern(reader, "unless", reader.text("unless"));
  rule.needs_keyword = reader.flag("needs_keyword", true);
  rule.at_start = reader.flag("at_start", false);
  rule.hearsay = reader.flag("hearsay", false);
  for (const auto& text : reader.texts("details")) {
    reader.require(!text.empty(), "details", "cannot hold an empty pattern");
    rule.details.push_back(compile_pattern(reader, "details", text));
  }
  rule.within = reader.number("within", rule.within, 50);
  for (const auto xid : reader.list<std::int64_t>("xid", "a whole number")) {
    reader.require(xid >= 1 && xid <= 999, "xid", "must be from 1 to 999");
    rule.xids.push_back(static_cast<int>(xid));
  }
  for (const auto& word : reader.texts("reading"))
    rule.readings.push_back(reader.among("reading", word, xid_readings()));
  for (const auto& state : reader.texts("state")) rule.states.push_back(upper_case(state));
  rule.examples = reader.texts("examples");
  if (rule.selects_xids() && rule.keywords.empty()) rule.keywords.emplace_back(xid_keyword);
}

void read_weight(TableReader& reader, Rule& rule, RuleOrigin usual_origin) {
  rule.role = reader.choice("role", rule.role);
  rule.origin = reader.choice("origin", rule.selects_xids() ? RuleOrigin::host : usual_origin);
  rule.domain = reader.word("domain", cause_domains());
  rule.sub_domain =
      reader.word("sub_domain", {"hardware", "system_software", "application", "workload_owner", "operator"});
  rule.precedence = reader.number("precedence", rule.precedence, 9);
  rule.blame = reader.choice("blame", rule.blame);
  rule.needs = reader.choice("needs", rule.needs);
  rule.fatal = reader.flag("fatal", rule.needs == Needs::nothing);
  rule.lasts = reader.flag("lasts", false);
  rule.exits = reader.flag("exits", false);
  rule.is_final = reader.flag("final", false);
  const Follows yielding = rule.role == RuleRole::symptom ? Follows::signal : Follows::error;
  rule.follows = reader.choice("follows", reader.flag("yields", false) ? yielding : Follows::nothing);
  rule.delay_s = reader.number("delay_s", 0, 86'400);
  rule.unlike = reader.text("unlike");
  rule.convicts = reader.number("convicts", 0, 1000);
  rule.means_xid = reader.number("means_xid", 0, 999);
  rule.supports = reader.texts("supports");
  rule.explains = reader.texts("explains");
  rule.explains_anywhere = reader.texts("explains_anywhere");
  rule.clears = reader.texts("clears");
  rule.recurring = reader.text("recurring");
}

std::string usual_sub_domain(const std::string& domain) {
  if (domain == "configuration" || domain == "launch") return "system_software";
  if (domain == "scheduler") return "workload_owner";
  return domain == "application" ? domain : "hardware";
}

void read_advice(TableReader& reader, Rule& rule) {
  rule.message = reader.text("message");
  rule.fault = named<FaultCode>(reader.word("fault", words_of<FaultCode>()));
  rule.action = named<Remedy>(reader.word("action", words_of<Remedy>()));
  rule.service = reader.text("service");
  rule.next_step = reader.text("next_step");
  if (rule.sub_domain.empty()) rule.sub_domain = usual_sub_domain(rule.domain);
  if (!rule.action && !rule.fault) rule.action = Remedy::none;
  if (rule.fault && rule.next_step.empty()) rule.next_step = row_of(*rule.fault).next_step;
  if (rule.message.empty() && !rule.selects_xids()) rule.message = rule.name;
}

ParsedRule read_rule(const toml::table& table, std::string_view file, RuleOrigin usual_origin) {
  TableReader reader(table, file);
  Rule rule;
  rule.name = reader.text("name");
  read_selection(reader, rule);
  read_weight(reader, rule, usual_origin);
  read_advice(reader, rule);
  reader.refuse_the_rest();
  reader.require(!rule.name.empty(), "name", "is missing");
  const bool is_progress = rule.role == RuleRole::progress;
  reader.require(is_progress || is_hang_rule(rule.name) || !rule.needs_keyword || !rule.keywords.empty() ||
                     !rule.states.empty(),
                 "keywords", "is missing: give a literal piece of every line that the rule should match");
  reader.require(!(is_progress || rule.at_start || !rule.needs_keyword) || rule.pattern.expression, "pattern",
                 "is missing");
  reader.require(!rule.domain.empty() || (rule.role != RuleRole::cause && rule.convicts == 0), "domain",
                 "is missing: a cause needs one of " + join(cause_domains(), ", "));
  reader.require(rule.action != Remedy::restart_service || !rule.service.empty(), "service",
                 "is missing: restart-service needs it");
  return {std::move(rule), reader.place()};
}

toml::table parse_rule_toml(const RuleText& file) {
  try {
    return parse_toml(file.text);
  } catch (const SettingMistake& mistake) {
    throw_rule_mistake(fmt::format("{}:{}", printable(file.file), mistake.line), mistake.cause);
  }
}

}  // namespace

const std::vector<std::string>& cause_domains() {
  static const Words domains{"gpu",           "nvlink", "network",     "host",     "storage",
                             "configuration", "launch", "application", "scheduler"};
  return domains;
}

void throw_rule_mistake(const std::string& place, const std::string& mistake) {
  throw_usage(place + ": " + mistake, "Correct the rule file; docs/writing-a-rule.md describes the format.");
}

std::vector<ParsedRule> parse_rule_file(const RuleText& file) {
  const toml::table document = parse_rule_toml(file);
  TableReader reader(document, file.file);
  reader.require(reader.one<std::int64_t>("format_version", "a whole number", 1) == 1, "format_version",
                 "is not 1, the only one that this mndiag reads");
  const RuleOrigin origin = reader.choice("origin", RuleOrigin::job);
  const toml::node* tables = reader.take("rule");
  reader.refuse_the_rest();
  reader.require(tables != nullptr && tables->is_array_of_tables(), "rule",
                 "tables are expected, each headed [[rule]]");
  std::vector<ParsedRule> rules;
  for (const auto& table : *tables->as_array())
    rules.push_back(read_rule(*table.as_table(), file.file, origin));
  return rules;
}

}  // namespace mndiag::attribution
