// The result of a sweep or a qualification. It is stored as STATE/sweeps/ID/result.json. Its groups' runs are
// ordinary ones, in STATE/runs, with the label sweep=ID.
#pragma once

#include "results/model/json.hpp"
#include "results/model/report.hpp"
#include "results/rendering/columns.hpp"
#include "results/rendering/qualification.hpp"

namespace mndiag::rendering {

struct LostGpu {
  int id = 0;
  std::string uuid;  // Empty if the driver no longer knows it.
  MNDIAG_FIELDS(id, uuid)
};

struct SweepHost {
  std::string hostname;
  Status status = Status::Skip;
  bool suspect = false;
  // None for a Pass. For a Fail it is lost_gpu or its finding's kind. For a Skip it is busy, unreachable,
  // inventory, budget, suspect, incomplete or interrupted.
  std::optional<std::string> reason_code;
  std::string reason;
  std::string next_step;
  std::string run;  // The id of the run that gave the verdict, or empty.
  int attempts = 0;
  std::vector<LostGpu> lost_gpus;
  std::optional<FaultCode> code;  // Of the finding that failed it, or made it a suspect.
  MNDIAG_FIELDS(hostname, status, suspect, reason_code, reason, next_step, run, attempts, lost_gpus, code)
};

struct SweepRun {
  std::string id;
  std::string dir;
  std::optional<Status> status;
  std::optional<Failure> failure;
  std::vector<std::string> hosts;
  std::string ended;
  MNDIAG_FIELDS(id, dir, status, failure, hosts, ended)
};

struct SweepSummary {
  int passed = 0;
  int skipped = 0;
  int failed = 0;
  double coverage_percent = 0;  // The share of the hosts that passed.
  double min_coverage_percent = 100;
  MNDIAG_FIELDS(passed, skipped, failed, coverage_percent, min_coverage_percent)
};

struct SweepReport {
  RunInfo run;  // The sweep's own id, folder and times.
  std::optional<Status>
      status;  // Absent exactly when there is a failure. Hosts keep their verdicts even then.
  std::optional<Failure> failure;
  SweepSummary summary;
  std::vector<SweepHost> hosts;
  std::vector<Finding> findings;  // Without the suspicions that later runs cleared.
  std::vector<std::string> notices;
  std::vector<SweepRun> runs;  // In the order in which they ended.
  std::optional<Qualification> qualification;
  std::optional<Verdict> verdict;  // Only with a rendering failure.
  MNDIAG_FIELDS(run, status, failure, summary, hosts, findings, notices, runs, qualification, verdict)

  // As for a Report.
  void set_unsaved(Failure cause);

  [[nodiscard]] std::string_view command() const { return qualification ? "qualify" : "sweep"; }
};

// Whether that command's result is a SweepReport.
inline bool is_made_of_runs(std::string_view command) { return command == "sweep" || command == "qualify"; }

Json sweep_document(const SweepReport& sweep);
// Throws MalformedData.
SweepReport read_sweep_document(const Json& document);

// What a person should do about it, with repetitions.
std::vector<std::string> sweep_next_steps(const SweepReport& sweep);
std::string sweep_table(const SweepReport& sweep, const Style& style);

}  // namespace mndiag::rendering
