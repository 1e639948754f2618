// docs/writing-a-rule.md says what each member means.
#pragma once

#include <re2/re2.h>

#include <memory>
#include <string>
#include <vector>

#include "results/attribution/reading/keyword_finder.hpp"
#include "results/model/faults.hpp"
#include "results/model/fields.hpp"

namespace mndiag::attribution {

MNDIAG_ENUM(RuleRole, cause, symptom, harmless, context, heading, progress, completion, restart, launch, boot,
            start)
MNDIAG_ENUM(RuleOrigin, job, host)
MNDIAG_ENUM(Blame, one, shared, each, named, none)
MNDIAG_ENUM(Needs, nothing, support, oddity, rise, effect, address, membership, stall)
MNDIAG_ENUM(Follows, nothing, error, signal)
MNDIAG_ENUM(Capture, host, peer, address, device, detail, rank, local_rank, ranks, tasks, pid, job, time,
            exit, sigkill, timeout_ms, timeout_s, value)

struct Pattern {
  std::unique_ptr<const RE2> expression;
  std::vector<std::pair<int, Capture>> captures;  // By the number of the group.
};

struct Rule {
  std::string name;
  std::size_t order = 0;  // The first rule that fits a line takes it.

  std::vector<std::string> keywords;
  Pattern pattern;
  Pattern unless;
  bool needs_keyword = true;
  bool at_start = false;
  bool hearsay = false;
  std::vector<Pattern> details;
  int within = 10;
  std::vector<int> xids;
  std::vector<std::string> readings;
  std::vector<std::string> states;
  std::vector<std::string> examples;

  RuleRole role = RuleRole::cause;
  RuleOrigin origin = RuleOrigin::job;
  std::string domain;
  std::string sub_domain;
  int precedence = 5;
  Blame blame = Blame::shared;
  Needs needs = Needs::nothing;
  bool fatal = true;
  bool lasts = false;
  bool exits = false;
  bool is_final = false;
  Follows follows = Follows::nothing;
  int delay_s = 0;
  int convicts = 0;
  int means_xid = 0;
  std::vector<std::string> supports;
  std::vector<std::string> explains;
  std::vector<std::string> explains_anywhere;
  std::vector<std::string> clears;
  std::string recurring;
  std::string unlike;

  std::string message;
  std::optional<FaultCode> fault;
  std::optional<Remedy> action;  // Absent if the fault table decides.
  std::string service;
  std::string next_step;

  [[nodiscard]] bool selects_xids() const { return !xids.empty() || !readings.empty(); }
};

struct RuleText {
  std::string_view file;
  std::string_view text;
};

struct CompiledRules {
  // The user's rules come before the built-in ones, and replace those of the same name. Throws a usage
  // failure that names the file and line of a mistake.
  explicit CompiledRules(const std::vector<RuleText>& extra);

  [[nodiscard]] const Rule* named(std::string_view name) const;
  [[nodiscard]] const Rule* for_state(std::string_view state) const;

  std::vector<Rule> rules;
  KeywordFinder finder;
  std::vector<std::vector<const Rule*>> by_keyword;
  std::vector<const Rule*> progress;
  std::vector<const Rule*> without_keywords;  // Tried on whichever lines are looked at.
};

}  // namespace mndiag::attribution
