#include <gmock/gmock.h>

#include <fstream>

#include "results/attribution/matching/rule.hpp"
#include "results/model/failure.hpp"
#include "results/model/text.hpp"
#include "tests/attribution/cases.hpp"

namespace mndiag {
namespace {

using testing::HasSubstr;

attribution::RuleSet with_rules(const std::string& text) {
  return attribution::RuleSet({{"site.toml", text}});
}

std::string mistake_in(const std::string& text) {
  try {
    with_rules(text);
  } catch (const CannotProceed& error) {
    return error.what();
  }
  return "";
}

// Loading checks that each example is matched by its rule.
TEST(Rules, EachBuiltInHasExamplesAndKeepsTheSearchFast) {
  const attribution::RuleSet rules;
  for (const attribution::Rule& rule : rules.compiled().rules)
    EXPECT_TRUE(!rule.examples.empty() || rule.keywords.empty() || rule.name == "xid-recurring-fault" ||
                rule.name == "xid-nvlink-teardown")
        << rule.name;
  for (const auto& keyword : rules.keywords()) EXPECT_GE(keyword.size(), 7U) << keyword;
}

TEST(Rules, TheManualsExampleWorks) {
  std::ifstream page(MNDIAG_CASES_DIR "/../../../docs/writing-a-rule.md");
  std::string text(std::istreambuf_iterator<char>(page), {});
  text.erase(0, text.find("```toml\n") + 8);
  LogFiles logs = case_named("no-ending").files;
  logs["node12/syslog"] = "May 11 10:02:01 node12 coolantd[88]: pump 2 stopped, powering GPUs down\n";
  EXPECT_EQ(label_of(attribute(logs)), "unknown none - -");
  const attribution::Attribution result = attribute(logs, {}, with_rules(text.substr(0, text.find("```"))));
  EXPECT_EQ(label_of(result), "failed host node12 -");
  EXPECT_EQ(result.root_cause->device, "pump 2");
}

TEST(Rules, AUsersRuleTakesALineFirstOrReplacesOneOfItsName) {
  const LogFiles& logs = case_named("two-faults-at-once").files;
  for (const std::string name : {"ours", "xid-double-bit"}) {
    EXPECT_EQ(label_of(attribute(
                  logs, {}, with_rules("[[rule]]\nname = '" + name + "'\nxid = 48\nrole = 'Harmless'\n"))),
              "failed gpu node12 79");
  }
}

TEST(Rules, YieldsStillMeansThatALineFollowsAnEarlierError) {
  const LogFiles logs{{"job.log", "[rank3]: ncclRemoteError: a peer exited\n[rank3]: the pump stopped\n"}};
  const std::string rule = "[[rule]]\nname = 'a'\nkeywords = 'pump stopped'\ndomain = 'host'\n";
  EXPECT_EQ(label_of(attribute(logs, {}, with_rules(rule))), "failed host - -");
  for (const char* key : {"yields = true", "follows = 'error'"})
    EXPECT_EQ(label_of(attribute(logs, {}, with_rules(rule + key))), "failed unattributed - -") << key;
}

TEST(Rules, AMistakeIsNamedWithItsLine) {
  const std::string start = "[[rule]]\nname = 'a'\nkeywords = 'pump'\ndomain = 'host'\n";
  EXPECT_EQ(mistake_in(start), "");
  EXPECT_THAT(mistake_in(start + "patern = 'x'"),
              HasSubstr("site.toml:5: 'patern' is not known here; did you mean 'pattern'?"));
  EXPECT_THAT(mistake_in(start + "pattern = '('"),
              HasSubstr("site.toml:5: 'pattern' is not an RE2 expression"));
  EXPECT_THAT(mistake_in(start + "pattern = '(?P<node>x)'"), HasSubstr("captures 'node'"));
  EXPECT_THAT(mistake_in(start + "precedence = 'high'"),
              HasSubstr(":5: 'precedence' must be a whole number"));
  EXPECT_THAT(mistake_in(start + "action = 'kick'"), HasSubstr("it is one of none, restart-job"));
  EXPECT_THAT(mistake_in(start + "explains = 'b'"), HasSubstr("no rule named 'b'"));
  EXPECT_THAT(mistake_in(start + "examples = 'fan stopped'"), HasSubstr("lacks the keywords"));
  EXPECT_THAT(mistake_in(start + start),
              HasSubstr("site.toml:5: 'a' is also the name of the rule at site.toml:1"));
  EXPECT_THAT(mistake_in(start + "= 1"), HasSubstr("site.toml:5: "));
  EXPECT_THAT(mistake_in("format_version = 2\n" + start), HasSubstr("'format_version' is not 1"));
  EXPECT_THAT(mistake_in("[[rule]]\nname = 'a'\nkeywords = 'pump'"), HasSubstr("'domain' is missing"));
  EXPECT_THAT(mistake_in(""), HasSubstr("[[rule]]"));
}

}  // namespace
}  // namespace mndiag
