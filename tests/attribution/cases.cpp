#include "tests/attribution/cases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "results/attribution/rendering.hpp"
#include "results/model/text.hpp"

namespace mndiag {

const std::vector<LabelledCase>& labelled_cases() {
  static const auto all = [] {
    std::vector<LabelledCase> cases;
    for (const auto& path :
         std::set<std::filesystem::path>(std::filesystem::directory_iterator(MNDIAG_CASES_DIR), {})) {
      std::ifstream file(path);
      std::string* text = nullptr;
      for (std::string line; std::getline(file, line);) {
        if (line.starts_with("=== ")) {
          cases.push_back({line.substr(4, line.find(':') - 4), line.substr(line.find(':') + 2), {}});
          text = nullptr;
        } else if (line.starts_with(">>> ")) {
          text = &cases.back().files[line.substr(4)];
        } else if (text != nullptr) {
          *text += line + "\n";
        }
      }
    }
    return cases;
  }();
  return all;
}

const LabelledCase& case_named(std::string_view name) {
  return labelled_cases().at(std::ranges::find(labelled_cases(), name, &LabelledCase::name) -
                             labelled_cases().begin());
}

attribution::Attribution attribute(const LogFiles& files, const attribution::AttemptScope& scope,
                                   const attribution::RuleSet& rules) {
  attribution::Analysis analysis(rules, scope);
  for (const auto& [name, text] : files) analysis.add_text(name, text);
  return analysis.attribution();
}

std::string label_of(const attribution::Attribution& attribution) {
  const auto& cause = attribution.root_cause;
  return fmt::format("{} {} {} {}", name_of(attribution.outcome), name_of(attribution.domain),
                     attribution.nodes.empty() ? "-" : join(attribution.nodes, ","),
                     cause && cause->xid ? std::to_string(*cause->xid) : "-");
}

std::string explained(const attribution::Attribution& attribution) {
  return attribution::attribution_text(attribution, {false, 200}, true);
}

LogFolder::LogFolder(const LogFiles& files) {
  std::string pattern = std::filesystem::temp_directory_path() / "mndiag-logs-XXXXXX";
  path_ = mkdtemp(pattern.data());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name, std::ios::binary) << text;
  }
}

attribution::Attribution LogFolder::attribution() const {
  attribution::Analysis analysis;
  analysis.add_path(path_);
  return analysis.attribution();
}

}  // namespace mndiag
