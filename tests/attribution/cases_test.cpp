#include "tests/attribution/cases.hpp"

#include <gmock/gmock.h>

#include "results/model/text.hpp"

namespace mndiag {
namespace {

TEST(Cases, EachGivesItsLabel) {
  ASSERT_GE(labelled_cases().size(), 24U);
  for (const auto& each : labelled_cases()) {
    const attribution::Attribution result = LogFolder(each.files).attribution();
    EXPECT_EQ(label_of(result), each.label) << each.name << "\n" << explained(result);
  }
}

TEST(Cases, EachCitationIsTheLineThatItNames) {
  for (const auto& each : labelled_cases()) {
    const attribution::Attribution result = attribute(each.files);
    EXPECT_TRUE(!result.root_cause || result.evidence.at(0).role == "cause") << each.name;
    for (const auto& cited : result.evidence) {
      const std::string_view line = trim(split(each.files.at(cited.file), '\n').at(cited.line - 1));
      // A record in JSON is cited as a plain line, and a split line as a whole one.
      EXPECT_TRUE(line.starts_with("{") || contains(line, cited.text) || cited.text.starts_with(line))
          << each.name << ": " << cited.text;
    }
  }
}

}  // namespace
}  // namespace mndiag
