#pragma once

#include "results/model/report.hpp"
#include "results/verdicts/run_records.hpp"

namespace mndiag::verdicts {

// Collects the causes of what went wrong in a run, and what each means for the devices that it names.
class Ledger {
 public:
  explicit Ledger(const RunRecords& evidence) : evidence_(evidence), entries_(evidence.subjects().size()) {}

  // Locates the finding at these devices. Unless it is, or is made, a warning, they fail if it is traced to
  // them, and are otherwise skipped as suspects.
  void enter(const Ranks& ranks, Finding finding);
  // For what follows from another fault, and so stays a warning whatever the options say.
  void warn(const Ranks& ranks, Finding finding);
  // The device cannot pass, through no fault of its own.
  void excuse(int rank, std::string reason);

  // These count a fault that is tolerated too, since it still explains what it did to others.
  [[nodiscard]] bool is_blamed(int rank) const { return entries_.at(rank).blamed; }
  [[nodiscard]] bool has_cause() const { return has_cause_; }
  // Only this explains wrong data, which cannot be tolerated.
  [[nodiscard]] bool has_failed(int rank) const { return entries_.at(rank).status == Status::Fail; }
  [[nodiscard]] bool is_excused(int rank) const { return entries_.at(rank).excused; }
  [[nodiscard]] Ranks blamed() const;
  [[nodiscard]] const std::vector<Finding>& findings() const { return findings_; }

  struct Entry {
    std::optional<Status> status;  // Absent while nothing speaks against a Pass.
    bool suspect = false;
    bool excused = false;
    std::string reason;
    bool blamed = false;
  };
  [[nodiscard]] const Entry& entry(int rank) const { return entries_.at(rank); }

 private:
  const RunRecords& evidence_;
  std::vector<Entry> entries_;
  std::vector<Finding> findings_;
  bool has_cause_ = false;
};

}  // namespace mndiag::verdicts
