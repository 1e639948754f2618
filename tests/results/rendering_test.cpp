#include <gmock/gmock.h>

#include "results/model/nccl_transport.hpp"
#include "results/rendering/document.hpp"
#include "results/rendering/table.hpp"
#include "tests/results/scenario.hpp"

namespace mndiag {
namespace {

using ::testing::HasSubstr;

TEST(Table, FoldsSeventyTwoHostsIntoAFewRows) {
  Scenario run(72, 8);
  for (int rank = 0; rank < run.ranks; ++rank)
    run.add(rank, record::Figure{"gemm", "mean", 1000.0 + rank, "GFLOP/s"});
  const std::string table = rendering::result_table(run.all_complete().add(50, record::Xid{48}).report(), {});
  EXPECT_THAT(table, HasSubstr("n[1-6,8-72]  0-7      Pass"));
  EXPECT_THAT(table, HasSubstr("n7           2        Fail"));
  EXPECT_THAT(table.substr(table.find("What to do next")), HasSubstr("n7 GPU 2: Drain"));
  EXPECT_LT(split(table, '\n').size(), 25);
}

TEST(Table, TextFromAHostCannotSteerTheTerminal) {
  Scenario run(1, 1);
  const Report report =
      run.add(0, record::Error{ErrorSource::device, "\x1b[2J\xff\xc2\x9b caf\xc3\xa9"}).report();
  EXPECT_THAT(rendering::result_table(report, {}), HasSubstr("\\x1b[2J\\xff\\xc2\\x9b caf\xc3\xa9"));
  EXPECT_EQ(parse_json(rendering::result_text(report))["status"], "Fail");
  EXPECT_THAT(rendering::result_text(report), HasSubstr("\\u009b"));
}

TEST(Document, ItsTextIsTheSameDocumentWithAnyNumberOfMeasurements) {
  Report report = Scenario(2, 1).report();
  report.notices = {"\n  \"measurements\": ["};
  report.run.labels["measurements"] = "[";
  for (int count = 0; count < 3; ++count) {
    EXPECT_EQ(parse_json(rendering::result_text(report)), rendering::result_document(report));
    report.measurements.push_back({.testcase = "copy", .from = "n1=0", .value = 1.5 + count});
  }
}

TEST(Document, CarriesDcgmsNumbers) {
  Scenario run(2, 1);
  const Json document = rendering::result_document(
      run.others_wait().add(1, record::Mismatch{"GEMM", true, "1 element"}).report());
  const Json& results = document["test_categories"][0]["tests"][0]["results"];
  EXPECT_EQ(results[0]["warnings"], Json::array());
  EXPECT_EQ(results[1]["warnings"][0]["error_id"], 58);
  EXPECT_EQ(results[1]["entity_group_id"], 1);
  EXPECT_FALSE(document.contains("global_errors"));
}

TEST(Document, AFailureKeepsTheFindingsAndWithdrawsTheVerdicts) {
  Report report = Scenario(2, 1).add(1, record::Xid{79}).report();
  report.set_failure(interruption_by(2));
  const Json document = rendering::result_document(report);
  EXPECT_EQ(document["findings"].size(), 1);
  EXPECT_TRUE(document["hosts"][1]["status"].is_null());
  EXPECT_EQ(exit_status(report.status, report.failure, false), 130);
}

TEST(ExitStatus, FollowsTheStageOrWithStrictTheVerdict) {
  EXPECT_EQ(exit_status(Failure{Stage::connection}), 10);
  EXPECT_EQ(exit_status(Failure{Stage::cleanup}), 17);
  EXPECT_EQ(exit_status(Status::Fail, std::nullopt, false), 0);
  EXPECT_EQ(exit_status(Status::Fail, std::nullopt, true), 1);
  EXPECT_EQ(exit_status(Status::Skip, std::nullopt, true), 3);
}

TEST(Json, RefusesWhatIsMalformedAndToleratesWhatIsNew) {
  EXPECT_EQ(decode<Record>(R"({"rank":3,"later":1,"observed":{"type":"xid","code":79}})").rank, 3);
  for (const std::string& text : {std::string("{"), std::string("[]"), std::string(R"({"rank":"x"})"),
                                  std::string(R"({"observed":{"type":"what"}})"), std::string(100000, '[')}) {
    EXPECT_THROW(decode<Record>(text), MalformedData);
  }
}

TEST(NcclLog, ConnectionLinesGiveTheTransport) {
  Transport transport;
  read_nccl_log_line("h:1:2 [0] NCCL INFO NET/Socket : Using [0]eth0:10.0.0.1<0>", transport);
  EXPECT_TRUE(transport.between_hosts.empty());
  read_nccl_log_line("h:1:2 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM/read", transport);
  read_nccl_log_line("h:1:2 [0] NCCL INFO Channel 01/0 : 0[0] -> 8[0] [send] via NET/IBext_v8/0/GDRDMA",
                     transport);
  read_nccl_log_line("h:1:2 [0] NCCL INFO Channel 02/0 : 9[1] -> 0[0] [receive] via NET/Socket/0", transport);
  EXPECT_THAT(transport.between_hosts, ::testing::ElementsAre(Path::rdma, Path::socket));
  EXPECT_TRUE(transport.peer_to_peer);

  for (const char* plugin : {"SPCX/2(0)", "Future/0/GDRDMA"}) {
    Transport other;
    read_nccl_log_line(std::string("Channel 00/0 : 1[1] -> 8[0] [send] via NET/") + plugin, other);
    EXPECT_THAT(other.between_hosts, ::testing::ElementsAre(Path::rdma)) << plugin;
  }
}

}  // namespace
}  // namespace mndiag
