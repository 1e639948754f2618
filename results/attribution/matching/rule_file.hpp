#pragma once

#include <string>
#include <vector>

#include "results/attribution/matching/rule.hpp"

namespace mndiag::attribution {

struct ParsedRule {
  Rule rule;
  std::string place;  // FILE:LINE
};

// Throws a usage failure that names the file and line of a mistake.
std::vector<ParsedRule> parse_rule_file(const RuleText& file);
[[noreturn]] void throw_rule_mistake(const std::string& place, const std::string& mistake);

const std::vector<std::string>& cause_domains();

}  // namespace mndiag::attribution
