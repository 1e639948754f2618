// What a job's logs say about why it ended. README.md explains how it is decided.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "results/model/faults.hpp"
#include "results/model/fields.hpp"

namespace mndiag::attribution {

MNDIAG_ENUM(JobOutcome, failed, cancelled, completed, running, hung, unknown)
MNDIAG_ENUM(FaultDomain, gpu, nvlink, network, host, storage, configuration, launch, application, scheduler,
            ambiguous, unattributed, none)
MNDIAG_ENUM(EvidenceStatus, complete, partial, none)

struct CitedLine {
  std::string file;
  std::uint64_t line = 0;
  std::string text;
  std::string rule;
  std::string role;  // cause, symptom or context.
  MNDIAG_FIELDS(file, line, text, rule, role)
};

struct RootCause {
  std::string rule;
  std::optional<int> xid;
  std::optional<std::string> host;    // Null when no single host is responsible.
  std::optional<std::string> device;  // A GPU's or switch's PCI address, an adapter's name, or "GPU 3".
  // 2026-01-31T02:00:00Z; without the Z when the log's zone is unknown. Null when the line has no date.
  std::optional<std::string> time;
  std::string message;
  Remedy action = Remedy::none;               // The lightest repair. It is never one that needs a person.
  std::optional<std::string> catalog_action;  // The catalog's own word, such as RESET_GPU.
  std::optional<std::string> service;         // What restart-service restarts, as systemd names it.
  std::optional<std::string> detail;          // What decoding gave, such as "signal integrity".
  std::string next_step;
  std::optional<FaultCode> code;
  Remedy remedy = Remedy::none;  // The action, or what a person must do instead.
  bool injected = false;         // The driver says that the error was staged.
  MNDIAG_FIELDS(rule, xid, host, device, time, message, action, catalog_action, service, detail, next_step,
                code, remedy, injected)

  void prescribe(Remedy wanted) {
    remedy = wanted;
    action = needs_a_person(wanted) ? Remedy::none : wanted;
  }
};

// All the lines of one rule that follow from the cause, or that no cause was found for.
struct Symptom {
  std::string rule;
  std::string message;
  std::optional<int> xid;
  std::vector<std::string> hosts;
  std::uint64_t count = 0;
  MNDIAG_FIELDS(rule, message, xid, hosts, count)
};

// A rule that matched, and what became of its lines.
struct FiredRule {
  std::string rule;
  std::string verdict;  // cause, rival, symptom, context, harmless or out-of-scope.
  std::string reason;
  std::vector<std::string> hosts;
  std::uint64_t count = 0;
  std::string file;  // The first such line.
  std::uint64_t line = 0;
  MNDIAG_FIELDS(rule, verdict, reason, hosts, count, file, line)
};

// The lines of one rule that one edge leads to.
struct ChainLink {
  int depth =
      0;  // Zero for what nothing explains. Otherwise the nearest link before it that is one less deep does.
  std::string rule;
  std::string message;
  std::string reason;
  std::vector<std::string> hosts;
  std::uint64_t count = 0;
  std::string file;  // The first such line.
  std::uint64_t line = 0;
  MNDIAG_FIELDS(depth, rule, message, reason, hosts, count, file, line)
};

struct UnreadSource {
  std::string file;
  std::string reason;
  MNDIAG_FIELDS(file, reason)
};

// The attempt, as far as the scope and the logs tell.
struct JobAttempt {
  std::optional<std::string> job_id;
  std::vector<std::string> hosts;
  std::optional<std::string> started;
  std::optional<std::string> ended;
  MNDIAG_FIELDS(job_id, hosts, started, ended)
};

struct Attribution {
  JobOutcome outcome = JobOutcome::unknown;
  FaultDomain domain = FaultDomain::none;
  std::optional<std::string> sub_domain;
  std::string summary;                // One sentence for people.
  std::vector<std::string> nodes;     // Those responsible, sorted. Empty when ambiguous or unattributed.
  std::vector<std::string> suspects;  // Worth a look, but the evidence does not convict them.
  std::optional<RootCause> root_cause;
  std::vector<RootCause> candidates;  // With `ambiguous`, the causes that fit.
  std::vector<Symptom> symptoms;
  std::vector<CitedLine> evidence;  // The cause's lines first.
  EvidenceStatus evidence_status = EvidenceStatus::none;
  std::vector<UnreadSource> unreadable;
  std::vector<std::string> notices;
  JobAttempt attempt;
  std::vector<FiredRule> rules_fired;
  std::vector<std::string> parts;  // The switch that is responsible, or those of which one is.
  std::vector<int> ranks;          // Those behind a hang.
  std::vector<ChainLink> chain;
  MNDIAG_FIELDS(outcome, domain, sub_domain, summary, nodes, suspects, parts, ranks, root_cause, candidates,
                symptoms, evidence, evidence_status, unreadable, notices, attempt, rules_fired, chain)
};

}  // namespace mndiag::attribution
