#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "results/attribution/hangs/dump_data.hpp"
#include "results/attribution/hangs/flight_record.hpp"
#include "results/model/json.hpp"
#include "results/model/text.hpp"
#include "results/model/text_file.hpp"
#include "tests/attribution/cases.hpp"

namespace mndiag {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Four ranks, each on its own host. Group 0 has all, group 1 has ranks 0 and 1, and group 2 has ranks 2
// and 3.
const std::string four_hosts =
    "n0:1:1 [0] NCCL INFO comm 0x5 rank 0 nranks 4 cudaDev 0 - Init COMPLETE\n"
    "n1:1:1 [0] NCCL INFO comm 0x5 rank 1 nranks 4 cudaDev 0 - Init COMPLETE\n"
    "n2:1:1 [0] NCCL INFO comm 0x5 rank 2 nranks 4 cudaDev 0 - Init COMPLETE\n"
    "n3:1:1 [0] NCCL INFO comm 0x5 rank 3 nranks 4 cudaDev 0 - Init COMPLETE\n";
const std::string timeout =
    "[rank0]:[E511 10:12:02.1 ProcessGroupNCCL.cpp:616] Watchdog caught collective operation timeout: "
    "WorkNCCL(Timeout(ms)=600000)\n";

Json entry(int group, int sequence, bool is_done, const std::string& name = "all_reduce", int size = 8) {
  const bool is_p2p = name.starts_with("send") || name.starts_with("recv") || name == "coalesced";
  return {{"collective_seq_id", is_p2p ? 0 : sequence},
          {"p2p_seq_id", is_p2p ? sequence : 0},
          {"is_p2p", is_p2p},
          {"pg_id", group},
          {"process_group", Json::array({std::to_string(group), group == 0 ? "default_pg" : "undefined"})},
          {"profiling_name", "nccl:" + name},
          {"input_sizes", Json::array({Json::array({size})})},
          {"state", is_done ? "completed" : "scheduled"},
          {"retired", is_done},
          {"time_created_ns", 1'778'493'722'000'000'000}};
}
Json done(int group, int sequence) { return entry(group, sequence, true); }
Json waits(int group, int sequence) { return entry(group, sequence, false); }

using Entries = std::vector<Json>;

std::string dump_of(const Entries& entries) {
  return json_text(
      {{"comm_lib_version", "2.27.3"},
       {"entries", entries},
       {"pg_config",
        {{"0", {{"ranks", "[0, 1, 2, 3]"}}}, {"1", {{"ranks", "[0, 1]"}}}, {"2", {{"ranks", "[2, 3]"}}}}}});
}

LogFiles job_with(const std::map<int, Entries>& ranks, const std::string& output = timeout) {
  LogFiles files{{"job.log", four_hosts + output}};
  for (const auto& [rank, entries] : ranks) files[fmt::format("trace_{}", rank)] = dump_of(entries);
  return files;
}

// The same must follow from the shortened dumps that the agents send.
std::string named_in(const LogFiles& files) {
  const auto named = [](const attribution::Attribution& found) {
    return fmt::format("{} {} {}", found.root_cause ? found.root_cause->rule : "-", found.ranks,
                       fmt::join(found.nodes, ","));
  };
  LogFiles shortened = files;
  for (auto& [name, text] : shortened) {
    if (name.starts_with("trace_")) text = attribution::shorten_flight_record(text);
  }
  EXPECT_EQ(named(attribute(shortened)), named(attribute(files)));
  return std::string(trim(named(LogFolder(files).attribution())));
}

const std::map<int, Entries> rank_3_is_stuck{{0, {done(0, 4), done(1, 9), waits(0, 5)}},
                                             {1, {done(0, 4), done(1, 9), waits(0, 5)}},
                                             {2, {done(0, 4), waits(2, 9), waits(0, 5)}},
                                             {3, {done(2, 8), done(0, 4)}}};

TEST(Hangs, TheRankThatWaitsForNobodyIsNamedAcrossGroups) {
  EXPECT_EQ(named_in(job_with(rank_3_is_stuck)), "rank-never-entered [3] n3");
  EXPECT_EQ(label_of(attribute(job_with(rank_3_is_stuck))), "failed application n3 -");
  EXPECT_EQ(label_of(attribute(job_with(rank_3_is_stuck, ""))), "hung application n3 -");
  EXPECT_EQ(label_of(attribute(job_with(rank_3_is_stuck, "Training completed.\n"))), "completed none - -");
  EXPECT_EQ(named_in(job_with(rank_3_is_stuck, "[rank2]: RuntimeError: the step failed\n")),
            "rank-never-entered [3] n3");
}

TEST(Hangs, AFaultOfThatHostIsTheCauseBehindIt) {
  LogFiles files = job_with(rank_3_is_stuck);
  files["n3/dmesg"] =
      "[5131.2] NVRM: Xid (PCI:0000:3b:00): 119, Timeout after 6s of waiting for RPC response\n";
  files["n1/dmesg"] = "[9131.2] NVRM: Xid (PCI:0000:3b:00): 48, An uncorrectable double bit error\n";
  EXPECT_EQ(label_of(attribute(files)), "failed gpu n3 119");
}

TEST(Hangs, ARankWithoutADumpIsNamedOnlyIfNothingShowsThatItWaited) {
  auto ranks = rank_3_is_stuck;
  ranks.erase(3);
  EXPECT_EQ(named_in(job_with(ranks)), "rank-left-no-dump [3] n3");
  EXPECT_EQ(named_in(job_with(ranks, "[rank3]: " + timeout)), "- []");
  LogFiles damaged = job_with(ranks);
  damaged["trace_3"] = dump_of({done(0, 4)}).substr(0, 200);
  EXPECT_EQ(label_of(attribute(damaged)), "failed unattributed - -");

  ranks = rank_3_is_stuck;
  ranks.erase(1);
  EXPECT_EQ(named_in(job_with(ranks)), "rank-never-entered [3] n3");
  EXPECT_THAT(attribute(job_with(ranks)).suspects, ElementsAre("n1"));

  const attribution::Attribution one = attribute(job_with({{0, {waits(0, 5)}}}));
  EXPECT_THAT(one.nodes, IsEmpty());
  EXPECT_THAT(one.notices, ElementsAre(HasSubstr("Only 1 of 4 ranks")));
}

TEST(Hangs, ADumpFromBeforeTheAttemptIsAnotherJobs) {
  const attribution::AttemptScope later{.since = attribution::UserTime{1'779'000'000}};
  LogFiles files = job_with(rank_3_is_stuck, "srun: error: n0: task 0: Exited with exit code 1\n");
  EXPECT_THAT(attribute(files).ranks, ElementsAre(3));
  EXPECT_THAT(attribute(files, later).ranks, IsEmpty());
}

TEST(Hangs, TheMinorityThatCalledSomethingElseIsNamed) {
  for (const Json& other :
       {entry(0, 5, false, "broadcast"), entry(0, 5, false, "all_reduce", 9), waits(1, 9)}) {
    EXPECT_EQ(named_in(job_with({{0, {done(1, 8), waits(0, 5)}},
                                 {1, {done(0, 4), other}},
                                 {2, {waits(0, 5)}},
                                 {3, {waits(0, 5)}}})),
              "rank-entered-another [1] n1");
  }
  const Json broadcast = entry(0, 5, false, "broadcast");
  EXPECT_EQ(named_in(job_with({{0, {broadcast}}, {1, {broadcast}}, {2, {waits(0, 5)}}, {3, {waits(0, 5)}}})),
            "- []");
}

TEST(Hangs, ARankThatIsStillInWhatOthersFinishedWaitsForNobody) {
  EXPECT_EQ(named_in(job_with({{0, {done(0, 4), waits(0, 5)}},
                               {1, {waits(0, 4), waits(0, 5)}},
                               {2, {done(0, 4), waits(0, 5)}},
                               {3, {done(0, 4), waits(0, 5)}}})),
            "rank-never-finished [1] n1");
}

TEST(Hangs, WhereNobodyIsMissingTheSmallestSetIsSuspected) {
  const LogFiles files = job_with({{0, {waits(0, 5)}},
                                   {1, {waits(0, 5)}},
                                   {2, {done(0, 4), waits(2, 9)}},
                                   {3, {done(0, 4), waits(2, 9)}}});
  EXPECT_EQ(named_in(files), "- []");
  EXPECT_THAT(attribute(files).suspects, ElementsAre("n2", "n3"));
  EXPECT_EQ(label_of(attribute(job_with({{0, {done(0, 5)}}, {1, {done(0, 5)}}, {2, {done(0, 5)}}}, ""))),
            "unknown none - -");
}

TEST(Hangs, APipelineIsFollowedToItsEndPastTransfersThatWereLaunchedAsOne) {
  const auto receives = [](int rank) {
    const std::string name = fmt::format("recv {}<-{}", rank, rank + 1);
    return Entries{entry(0, 6, false, name), entry(0, 6, true, "coalesced"), entry(0, 7, false, name),
                   entry(0, 7, false, "coalesced")};
  };
  EXPECT_EQ(named_in(job_with({{0, receives(0)},
                               {1, receives(1)},
                               {2, receives(2)},
                               {3, {entry(0, 6, false, "send 3->2"), entry(0, 6, true, "coalesced")}}})),
            "rank-never-entered [3] n3");
}

TEST(Hangs, ARankThatMayHaveDoneItsPartIsOnlyASuspect) {
  const LogFiles batch = job_with(
      {{0,
        {entry(0, 7, false, "send 0->1"), entry(0, 7, false, "recv 0<-2"), entry(0, 7, false, "coalesced")}},
       {1, {entry(0, 3, true, "recv 1<-0")}},
       {2, {done(0, 1)}},
       {3, {done(0, 1)}}});
  EXPECT_EQ(named_in(batch), "- []");
  EXPECT_THAT(attribute(batch).suspects, ElementsAre("n1", "n2"));
  const LogFiles received =
      job_with({{0, {entry(1, 7, false, "send 0->1")}}, {1, {entry(1, 7, true, "recv 1<-0")}}});
  EXPECT_EQ(named_in(received), "- []");
  EXPECT_THAT(attribute(received).suspects, ElementsAre("n0", "n1"));
  EXPECT_EQ(named_in(job_with(
                {{0, {done(0, 5)}}, {1, {waits(0, 901)}}, {2, {waits(0, 901)}}, {3, {waits(0, 901)}}})),
            "- []");
}

TEST(Hangs, TheReceiverOfABroadcastWaitsForThoseBeforeIt) {
  const Json sent = entry(0, 5, true, "broadcast");
  EXPECT_EQ(named_in(job_with({{0, {sent}}, {1, {sent}}, {2, {entry(0, 5, false, "broadcast")}}})),
            "rank-left-no-dump [3] n3");
}

// As PyTorch 2.9 records them: no group has its ranks, and an operation that timed out is retired too.
LogFiles gloo_job_with(const std::map<int, std::vector<std::pair<int, int>>>& ranks,
                       const std::vector<int>& timed_out) {
  LogFiles files{{"job.log", four_hosts}};
  for (const int rank : timed_out)
    files["job.log"] += fmt::format(
        "[rank{}]: RuntimeError: [gloo/transport/tcp/unbound_buffer.cc:78] Timed out waiting 8000ms for recv "
        "operation to complete\n",
        rank);
  for (const auto& [rank, operations] : ranks) {
    Entries entries;
    for (const auto& [group, sequence] : operations) {
      entries.push_back(waits(group, sequence));
      entries.back().update({{"profiling_name", "gloo:all_reduce"}, {"retired", true}});
    }
    files[fmt::format("trace_{}", rank)] = json_text({{"entries", entries}, {"pg_config", Json::object()}});
  }
  return files;
}

TEST(Hangs, WithGlooARankThatMayWaitForOneWithoutADumpIsNotTheCause) {
  const std::map<int, std::vector<std::pair<int, int>>> lacking_rank_1{
      {0, {{0, 10}, {1, 6}}}, {2, {{2, 6}, {0, 11}}}, {3, {{2, 6}, {0, 11}}}};
  EXPECT_EQ(named_in(gloo_job_with(lacking_rank_1, {0, 2, 3})), "rank-left-no-dump [1] n1");

  const attribution::Attribution unsure = attribute(gloo_job_with(lacking_rank_1, {2, 3}));
  EXPECT_THAT(unsure.nodes, IsEmpty());
  EXPECT_THAT(unsure.suspects, ElementsAre("n0", "n1"));
}

TEST(Hangs, WithGlooTheLastOperationOfARankHasEndedUnlessItTimedOut) {
  const std::map<int, std::vector<std::pair<int, int>>> first_pair_is_behind{
      {0, {{0, 10}, {1, 6}}}, {1, {{0, 10}, {1, 6}}}, {2, {{2, 6}, {0, 11}}}, {3, {{2, 6}, {0, 11}}}};
  EXPECT_EQ(named_in(gloo_job_with(first_pair_is_behind, {2, 3})), "rank-never-entered [0, 1] n0,n1");
  EXPECT_EQ(named_in(gloo_job_with(first_pair_is_behind, {0, 1, 2, 3})), "- []");
}

// scripts/test-pytorch made these.
TEST(Hangs, RealPicklesNameTheRankThatStuck) {
  attribution::Analysis analysis;
  analysis.add_path(MNDIAG_CASES_DIR "/../../attribute/pytorch/rank-3-of-6-sticks");
  EXPECT_THAT(analysis.attribution().ranks, ElementsAre(3));
  EXPECT_THAT(analysis.attribution().nodes, IsEmpty());
}

std::string refusal_of_pickle(const std::string& bytes) {
  try {
    attribution::parse_pickle(bytes, "");
  } catch (const MalformedData& error) {
    return error.what();
  }
  return "";
}

TEST(Pickles, OnlyBoundedDataIsRead) {
  using namespace std::string_literals;
  // From Python's pickle.dumps({"a": [-2, 1.5, None, True], "b": (300, 2**40)}, 4).
  EXPECT_EQ(attribution::parse_pickle(
                "\x80\x04\x95/\0\0\0\0\0\0\0}\x94(\x8c\1a\x94]\x94(J\xfe\xff\xff\xffG?\xf8\0\0\0\0\0\0N\x88"
                "e\x8c\1b\x94M,\1\x8a\6\0\0\0\0\0\1\x86\x94u."s,
                "")
                .dump(),
            R"({"a":[-2,1.5,null,true],"b":[300,1099511627776]})");
  EXPECT_THAT(refusal_of_pickle("\x80\2cos\ngetpid\n)R."), HasSubstr("more than plain data"));
  EXPECT_THAT(refusal_of_pickle("\x80\2X\xff\xff\xff\x7f"), HasSubstr("cut short"));
  EXPECT_THAT(refusal_of_pickle("\x80\2]q\1h\1a."), HasSubstr("damaged"));  // A list that holds itself.
  EXPECT_THAT(refusal_of_pickle("\x80\2Nr\xff\xff\xff\x7f."), HasSubstr("past the limit"));
  std::string tenfold = "\x80\2Nq\1";
  for (int level = 0; level < 12; ++level) tenfold += "(h\1h\1h\1h\1h\1h\1h\1h\1h\1h\1tq\1";
  EXPECT_THAT(refusal_of_pickle(tenfold + "."), HasSubstr("past the limit"));
}

const std::string addresses =
    "n1:7000:7000 [0] NCCL INFO Bootstrap: Using eth0:10.77.0.1<0>\nn2:7005:7005 [0] NCCL INFO Bootstrap: "
    "Using eth0:10.77.0.2<0>\n";

std::string ras_sample(const std::string& name) {
  return read_user_file(MNDIAG_CASES_DIR "/../ras/" + name, "report");
}

TEST(RasReports, ALaggardCountsOnlyInAJobThatHasStalled) {
  const std::string report = ras_sample("mismatch.txt");
  EXPECT_EQ(label_of(attribute({{"job.log", addresses + timeout}, {"ras", report}})),
            "failed application n2 -");
  EXPECT_EQ(label_of(attribute({{"job.log", addresses + std::string(40, '\n') + report + timeout}})),
            "failed application n2 -");
  const attribution::Attribution alone = attribute({{"ras", report}});
  EXPECT_EQ(label_of(alone), "unknown none - -");
  EXPECT_THAT(alone.notices, ElementsAre(HasSubstr("process 7005 on 10.77.0.2")));
}

TEST(RasReports, AProcessThatIsAheadElsewhereWaitsForAnother) {
  const std::string second =
      "#1-0 (0a0b0c0d0e0f1011) MISMATCH\n  Communicator ranks have different AllGather operation counts\n"
      "  Rank 0 has launched up to operation 9 -- GPU 1 managed by process 7005 on node 10.77.0.2\n"
      "  Rank 1 has launched up to operation 8 -- GPU 0 managed by process 7000 on node 10.77.0.1\n";
  EXPECT_EQ(
      label_of(attribute({{"job.log", addresses + timeout}, {"ras", ras_sample("mismatch.txt") + second}})),
      "failed application n1 -");
}

TEST(RasReports, ALaggardThatMayBeAmongAnUnlistedMajorityIsNotNamed) {
  const std::string second =
      "#1-0 (0a0b0c0d0e0f1011) MISMATCH\n  Communicator ranks have different AllReduce operation counts\n"
      "  3 ranks have launched up to operation 9\n"
      "  Rank 1 has launched up to operation 8 -- GPU 0 managed by process 7000 on node 10.77.0.1\n";
  EXPECT_EQ(
      label_of(attribute({{"job.log", addresses + timeout}, {"ras", ras_sample("mismatch.txt") + second}})),
      "failed unattributed - -");
}

TEST(RasReports, AProcessThatDoesNotAnswerIsNamedButNotOneThatLeftItsCommunicator) {
  EXPECT_EQ(
      label_of(LogFolder({{"job.log", addresses}, {"ras.json", ras_sample("dead.json")}}).attribution()),
      "hung application n2 -");
  EXPECT_EQ(
      label_of(attribute({{"job.log", addresses},
                          {"ras",
                           "DEAD\n  1 job process is considered dead (unreachable via the RAS network)\n"
                           "  Process 7005 on node 10.77.0.2 managing GPU 1\n"}})),
      "hung application n2 -");
}

}  // namespace
}  // namespace mndiag
