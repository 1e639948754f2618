#pragma once

#include <filesystem>

#include "results/attribution/host_snapshots.hpp"

namespace mndiag::attribution {

// Hands what was collected to the analysis and, given a folder, keeps it there in a form that can be
// attributed again. Citations then name those files.
class CollectedLogs {
 public:
  // Throws a usage failure unless the folder is new or empty, and a rendering failure if it cannot be made.
  CollectedLogs(Analysis& analysis, std::filesystem::path folder);

  // `host` is empty for what concerns the whole job. Throws a rendering failure.
  void add(const std::string& host, const std::string& name, std::string_view text);

  void add(const std::string& host, const std::string& name, const std::vector<Fact>& facts);
  void add(const HangEvidence& evidence);
  [[nodiscard]] Analysis& analysis() const { return analysis_; }

 private:
  // Returns the source's name.
  std::string keep(const std::string& host, const std::string& name, std::string_view text);

  Analysis& analysis_;
  std::filesystem::path folder_;
};

}  // namespace mndiag::attribution
