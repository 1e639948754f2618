// The labelled cases in cases/*.txt. A case is
//
//   === NAME: OUTCOME DOMAIN NODES XID      with "-" for no nodes or no Xid
//   # why
//   >>> FILE
//   its lines
#pragma once

#include <filesystem>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "results/attribution/analysis.hpp"

namespace mndiag {

using LogFiles = std::map<std::string, std::string>;

struct LabelledCase {
  std::string name;
  std::string label;
  LogFiles files;
};

const std::vector<LabelledCase>& labelled_cases();
const LabelledCase& case_named(std::string_view name);

attribution::Attribution attribute(const LogFiles& files, const attribution::AttemptScope& scope = {},
                                   const attribution::RuleSet& rules = {});
// In the form of a case's label.
std::string label_of(const attribution::Attribution& attribution);
std::string explained(const attribution::Attribution& attribution);

inline std::mt19937 seeded(unsigned seed) { return std::mt19937(seed); }

class LogFolder {
 public:
  explicit LogFolder(const LogFiles& files = {});
  LogFolder(const LogFolder&) = delete;
  ~LogFolder() { std::filesystem::remove_all(path_); }

  [[nodiscard]] std::string operator/(const std::string& name) const { return path_ / name; }
  [[nodiscard]] attribution::Attribution attribution() const;

 private:
  std::filesystem::path path_;
};

}  // namespace mndiag
