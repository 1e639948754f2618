#include <gmock/gmock.h>

#include "results/logs/xid_decoding.hpp"
#include "results/model/failure.hpp"
#include "tests/attribution/cases.hpp"

namespace mndiag {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

attribution::Attribution attribute_case(const std::string& name) { return attribute(case_named(name).files); }
attribution::UserTime typed(const char* text) {
  return attribution::parse_user_time(text, "--since",
                                      std::chrono::sys_seconds(std::chrono::seconds(1'778'493'721)));
}

TEST(RootCause, SaysWhereWhenAndWhatToDo) {
  const attribution::Attribution result = attribute_case("xid149-signal-integrity");
  const attribution::RootCause& cause = result.root_cause.value();
  EXPECT_EQ(result.sub_domain, "hardware");
  EXPECT_EQ(cause.host, "node-02");
  EXPECT_EQ(cause.device, "0009:01:00");
  EXPECT_EQ(cause.time, "2026-04-02T09:14:58");
  EXPECT_EQ(cause.action, Remedy::reset_gpu);
  EXPECT_EQ(cause.catalog_action, "RESET_GPU");
  EXPECT_THAT(cause.message, HasSubstr("signal integrity"));
  EXPECT_THAT(result.symptoms, Contains(Field(&attribution::Symptom::rule, "rdma-retries-exceeded")));
  EXPECT_EQ(attribute_case("dmesg-iso").root_cause->time, "2026-05-11T10:02:01Z");
}

TEST(RootCause, AsksForNoRepairOfAVictim) {
  const attribution::RootCause cause = attribute_case("far-end-on-one-host").root_cause.value();
  EXPECT_EQ(cause.host, std::nullopt);
  EXPECT_EQ(cause.action, Remedy::none);
}

TEST(RootCause, ObeysAnXid154ThatAsksForMore) {
  const attribution::Attribution result =
      attribute({{"n1/dmesg",
                  "NVRM: Xid (PCI:0000:3b:00): 119, Timeout\nNVRM: Xid (PCI:0000:3b:00): 154, GPU recovery "
                  "action changed from 0x0 (None) to 0x2 (Node Reboot Required)\n"}});
  EXPECT_EQ(result.root_cause.value().xid, 119);
  EXPECT_EQ(result.root_cause->action, Remedy::reboot);
}

TEST(RootCause, IsNullWhenSeveralFitOrNone) {
  const attribution::Attribution two = attribute_case("two-faults-at-once");
  EXPECT_FALSE(two.root_cause);
  EXPECT_THAT(two.candidates,
              ElementsAre(Field(&attribution::RootCause::xid, 79), Field(&attribution::RootCause::xid, 48)));
  EXPECT_THAT(two.suspects, ElementsAre("node12", "node13"));
  EXPECT_THAT(attribute_case("only-unused-ports-are-down").suspects, ElementsAre("node12"));
}

TEST(RootCause, AHostThatAMessageNamesIsASuspectButANodeOfAGraphIsNot) {
  EXPECT_THAT(attribute({{"job.log",
                          "[rank13]: RuntimeError: Rank 13, node node82, device 5: Unexpected result nan\n"}})
                  .suspects,
              ElementsAre("node82"));
  EXPECT_THAT(attribute({{"job.log", "[rank13]: RuntimeError: node conv2 has no input\n"}}).suspects,
              testing::IsEmpty());
}

TEST(Explaining, TheChainLeadsFromTheRootToEachSymptom) {
  const attribution::Attribution result = attribute_case("exception-then-fallout");
  EXPECT_EQ(result.chain.at(0).rule, "exception");
  EXPECT_THAT(result.chain,
              Contains(testing::AllOf(Field(&attribution::ChainLink::rule, "rdma-retries-exceeded"),
                                      Field(&attribution::ChainLink::depth, testing::Gt(0)))));
  EXPECT_THAT(explained(result), HasSubstr("it names that host as its peer"));
  EXPECT_THAT(explained(attribute_case("bus-then-gsp")),
              testing::ContainsRegex("\n    -> Xid 119[^\n]*known to bring this about"));
}

TEST(Explaining, NoHostIsResponsibleForABugAndLogsAreAskedForOnlyIfSomeAreMissing) {
  EXPECT_THAT(explained(attribute_case("segmentation-fault")), testing::Not(HasSubstr("Responsible")));
  EXPECT_THAT(explained(attribute_case("bus-then-gsp")), HasSubstr("Responsible"));
  const attribution::Attribution bare = attribute_case("ranks-that-waited");
  EXPECT_EQ(bare.evidence_status, attribution::EvidenceStatus::partial);
  EXPECT_THAT(explained(bare), HasSubstr("Add the kernel logs"));
  const attribution::Attribution with_hosts = attribute_case("unused-port-flaps");
  EXPECT_EQ(with_hosts.evidence_status, attribution::EvidenceStatus::complete);
  EXPECT_THAT(explained(with_hosts), testing::Not(HasSubstr("Add the kernel logs")));
  EXPECT_THAT(attribute_case("ranks-crash-after-success").notices,
              ElementsAre(HasSubstr("A process failed at job.log:3")));
}

TEST(XidDecoding, ReadsTheWordsOfEitherLayout) {
  const auto decoded = [](const std::string& text) {
    const DecodedXid xid = decode_xid("NVRM: Xid (PCI:0018:01:00): " + text).value();
    return std::string(xid.reading) + " " + std::string(xid.catalog_action);
  };
  EXPECT_EQ(decoded("149, NETIR_LINK_EVT Fatal XC0 i0 Link 08 (0x004505c6 0x0)"),
            "signal-integrity RESET_GPU");
  EXPECT_EQ(decoded("149, NETIR_LINK_DOWN Fatal XC0 i0 Link 08 (0x02540c91 0x0)"), "far-end RESET_GPU");
  EXPECT_EQ(decoded("149, NETIR_LINK_DOWN Fatal XC0 i0 Link 08 (0x02800011 0x0)"), "secondary IGNORE");
  EXPECT_EQ(decoded("149, NETIR_BER_EVENT Nonfatal XC0 i0 Link 08 (0x00086226 0x1)"), "bit-errors IGNORE");
  EXPECT_EQ(decoded("145, RLW_SRC_TRACK Nonfatal XC1 i0 Link 08 (0x040868e2 0x8)"),
            "packet-loss XID_154_EVAL");
  EXPECT_EQ(decoded("145, RLW_RXPIPE Fatal XC0 i0 Link 08 (0x00000086 0x1)"), "fatal RESET_GPU");
  EXPECT_EQ(decoded("147, NEW_UNIT Fatal XC0 i0 Link 08 (0x0000007f 0x1)"), "fatal RESET_GPU");
  EXPECT_EQ(decoded("147, NEW_UNIT Nonfatal XC0 i0 Link 08 (0x0000007f 0x1)"), "ignore IGNORE");
  EXPECT_EQ(decoded("74, NVLink: fatal error detected on link 1(0x200000, 0x0)"),
            "signal-integrity WORKFLOW_NVLINK_ERR");
  EXPECT_EQ(decoded("74, NVLink: fatal error detected on link 1(0x100002, 0x0)"),
            "secondary WORKFLOW_NVLINK_ERR");
}

TEST(Scope, SinceAndUntilChooseAnAttempt) {
  const LogFiles& logs = case_named("requeued").files;
  EXPECT_EQ(label_of(attribute(logs, {.until = typed("2026-05-11 07:00")})), "failed gpu node13 48");
  EXPECT_EQ(label_of(attribute(logs, {.since = typed("2026-05-11 07:00")})), "failed application node12 -");
}

TEST(Scope, HostsLimitWhoseLogsCountAndSpellTheAnswer) {
  const LogFiles& logs = case_named("two-faults-at-once").files;
  EXPECT_EQ(label_of(attribute(logs, {.hosts = {"node11", "node13.example"}})),
            "failed gpu node13.example 48");
}

TEST(Scope, AHostsClockDatesItsUptimes) {
  const auto booted = [](double seconds_before_the_stall) {
    attribution::Analysis analysis;
    for (const auto& [name, text] : case_named("kmsg").files) analysis.add_text(name, text);
    analysis.set_clock("node12", {.boot_time = 1'778'493'721 - seconds_before_the_stall, .utc_offset_s = 0});
    return label_of(analysis.attribution());
  };
  EXPECT_EQ(booted(966), "failed gpu node12 79");
  EXPECT_EQ(booted(900'000), "failed unattributed - -");
}

TEST(Scope, TimesAreTakenAsPeopleTypeThem) {
  for (const char* text :
       {"2026-05-11T12:02:01+02:00", " 2026-05-11  10:02:01 utc", "@1778493721", "now", "May 11 10:02:01Z"}) {
    EXPECT_EQ(attribution::epoch_seconds(typed(text)), 1'778'493'721) << text;
  }
  for (const char* text : {"-90m", "90 minutes ago", "1.5h"})
    EXPECT_EQ(typed(text).seconds, 1'778'493'721 - 5400) << text;
  for (const char* text : {"2026/05/11 10:02", "11.5.2026 10:02", "11 May 2026 10:02"}) {
    EXPECT_EQ(typed(text).fields(), std::tuple(1'778'493'720, false)) << text;
  }
  EXPECT_EQ(typed("today").seconds - typed("Yesterday").seconds, 86'400);
  for (const char* text : {"", "soon", "2026-02-30", "25:00", "2026-05-11 10:02 sharp"})
    EXPECT_THROW(typed(text), CannotProceed) << text;
}

TEST(Following, OnlyWhatAJobDoesNotSurviveIsFatal) {
  attribution::Analysis analysis;
  analysis.set_outcome(attribution::JobOutcome::running);
  analysis.append("out", "step 1 loss 2.0\nn1:1:2 [0] a.cc:1 NCCL WARN slow\n");
  analysis.append("kernel", "NVRM: Xid (PCI:0000:3b:00): 63, Row Remapper\n", "n1");
  analysis.append("out", "[rank0]: ValueError: bad");
  EXPECT_FALSE(analysis.signs().is_fatal);
  analysis.end_source("out");
  EXPECT_TRUE(analysis.signs().is_fatal);
}

TEST(Following, AStoppedRankExplainsAHang) {
  attribution::Analysis analysis;
  analysis.set_outcome(attribution::JobOutcome::hung);
  analysis.add_text("out", "step 1 loss 2.0\n");
  EXPECT_EQ(label_of(analysis.attribution()), "hung unattributed - -");
  analysis.add_text("processes", "job process pid=41 rank=3 state=T name=python3\n", "n2");
  EXPECT_EQ(label_of(analysis.attribution()), "hung application n2 -");
}

}  // namespace
}  // namespace mndiag
