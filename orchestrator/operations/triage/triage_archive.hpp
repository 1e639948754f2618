// The archive of a triage, for a team that was not there. mndiag-triage(1) lists its files.
#pragma once

#include <filesystem>

#include "results/triage/triage_result.hpp"

namespace mndiag::triage {

class TriageArchive {
 public:
  // Throws a rendering failure if the file cannot be made, so that this is known before any test.
  TriageArchive(std::filesystem::path file, std::string id);

  [[nodiscard]] const std::filesystem::path& path() const { return file_; }

  // Returns the name that it was given in `folder`, which is safe and unique whatever `name` is.
  std::string add_file(const std::string& folder, std::string_view name, std::string text);
  // `result` says where its output is.
  void add_command(const std::string& time, const std::string& host, const std::string& command,
                   const std::string& result);
  // Its files are read when the archive is written.
  void add_run(const std::filesystem::path& folder) { runs_.push_back(folder); }

  // The file appears whole or not at all. Throws a rendering failure.
  void write(const TriageResult& result, HostSpan hosts);

 private:
  std::filesystem::path file_;
  std::string id_;
  std::vector<std::pair<std::string, std::string>> files_;
  std::string commands_;
  std::vector<std::filesystem::path> runs_;
};

}  // namespace mndiag::triage
