#include "results/attribution/rule_set.hpp"

#include "results/attribution/matching/rule.hpp"
#include "results/model/text_file.hpp"

namespace mndiag::attribution {

RuleFile read_rule_file(const std::string& path) { return {path, read_user_file(path, "rule file")}; }

RuleSet::RuleSet() {
  static const auto built_in = std::make_shared<const CompiledRules>(std::vector<RuleText>{});
  compiled_ = built_in;
}

RuleSet::RuleSet(const std::vector<RuleFile>& extra) {
  std::vector<RuleText> texts;
  for (const auto& file : extra) texts.push_back({file.name, file.text});
  compiled_ = texts.empty() ? RuleSet().compiled_ : std::make_shared<const CompiledRules>(texts);
}

std::vector<std::string> RuleSet::keywords() const { return compiled_->finder.keywords(); }

}  // namespace mndiag::attribution
