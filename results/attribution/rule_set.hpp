#pragma once

#include <memory>
#include <string>
#include <vector>

#include "results/model/fields.hpp"

namespace mndiag::attribution {

// The text of a rule file (docs/writing-a-rule.md), and the name that errors call it by.
struct RuleFile {
  std::string name;
  std::string text;
  MNDIAG_FIELDS(name, text)
};

// Throws a usage failure.
RuleFile read_rule_file(const std::string& path);

struct CompiledRules;

// The built-in rules and the user's. Immutable, cheap to copy, and safe to share among threads.
class RuleSet {
 public:
  RuleSet();
  // Throws a usage failure that names the file and line of a mistake.
  explicit RuleSet(const std::vector<RuleFile>& extra);

  // A line that holds none of these matches no rule, so a collector may leave it out.
  [[nodiscard]] std::vector<std::string> keywords() const;
  [[nodiscard]] const CompiledRules& compiled() const { return *compiled_; }

 private:
  std::shared_ptr<const CompiledRules> compiled_;
};

}  // namespace mndiag::attribution
