#include <fmt/format.h>

#include <fstream>

#include "results/triage/nccl_choices.hpp"
#include "results/triage/nccl_tests.hpp"
#include "tests/triage/recordings.hpp"

namespace mndiag::test {
namespace {

triage::LayerResult selection_from(const std::string& log, const std::vector<HostFacts>& hosts = {}) {
  triage::NcclLogReader reader;
  reader.read(log);
  triage::Examination layer(triage::Layer::nccl_selection);
  triage::examine_nccl_choices(reader.choices(), hosts, layer);
  return layer.conclude();
}

TEST(NcclLog, ASocketFallbackFailsWhateverPrecedesTheLines) {
  EXPECT_EQ(selection_from(recording("nccl-healthy.log")).reason,
            "network IB with 2 HCAs; GPUDirect RDMA in use");
  for (const char* prefix : {"", "171: ", "[rank1]:", "[1,12]<stdout>:", "[2026-06-10 23:49:50] "}) {
    EXPECT_EQ(
        selection_from(replaced(recording("nccl-socket-fallback.log"), "\n", std::string("\r\n") + prefix))
            .reason,
        "node[01-02]: NCCL fell back to sockets (NET/IB : No device found.)");
  }
}

TEST(NcclLog, LibfabricOverTcpIsASocketFallback) {
  const auto over = [](const std::string& provider) {
    const std::string start = "node01:10:20 [0] NCCL INFO ";
    return selection_from(start + "NET/OFI Selected " + provider +
                          ", fabric is 172.31.32.0/20 (found 1 nics)\n" + start +
                          "Using network Libfabric\n" + start +
                          "Channel 00/0 : 0[0] -> 8[0] [send] via NET/Libfabric/0\n")
        .reason;
  };
  EXPECT_EQ(over("provider is tcp"), "node01: NCCL fell back to sockets (NET/OFI Selected provider is tcp)");
  EXPECT_THAT(over("Provider is sockets"), HasSubstr("fell back to sockets"));
  EXPECT_THAT(over("provider is efa"), HasSubstr("does not use GPUDirect"));
}

TEST(NcclLog, SocketsThatCarryNothingOrAreAllThereIsAreNoFault) {
  const std::string fallback = recording("nccl-socket-fallback.log");
  const std::string unused = replaced(fallback, "NET/Socket/0", "P2P/CUMEM");
  EXPECT_EQ(selection_from(replaced(unused, "nNodes 2", "nNodes 1")).status, Status::Pass);
  EXPECT_EQ(selection_from(replaced(unused, "MNNVL 0", "MNNVL 1")).status, Status::Pass);
  auto hosts = recorded_hosts(2);
  const std::string asked = fallback + "node01:1:1 [0] NCCL INFO NCCL_IB_DISABLE set by environment to 1.\n";
  EXPECT_THAT(
      selection_from(asked, hosts).findings,
      Contains(::testing::Field(&Finding::message, "node01: NCCL uses sockets, as NCCL_IB_DISABLE=1 asks")));
  for (auto& host : hosts) host.hardware.rdma_ports.clear();
  EXPECT_EQ(selection_from(fallback, hosts).status, Status::Pass);
}

TEST(NcclLog, AMissingHcaGpuDirectAndMixedVersionsAreFound) {
  const std::string log = recording("nccl-healthy.log");
  EXPECT_EQ(
      selection_from(replaced(log, " [1]mlx5_1:1/IB [RO]; OOB eth0:10.0.0.2", "; OOB eth0:10.0.0.2")).reason,
      "node02: NCCL uses 1 HCA (mlx5_0:1), against 2 on other hosts");
  EXPECT_THAT(selection_from(replaced(log, "/GDRDMA", "")).reason, HasSubstr("does not use GPUDirect RDMA"));
  EXPECT_EQ(selection_from(
                replaced(log, "3917 [0] NCCL INFO NCCL version 2.26", "3917 [0] NCCL INFO NCCL version 2.21"))
                .reason,
            "node[01-02]: the NCCL version differs: 2.21.2 on node02; 2.26.2 on node01");
}

TEST(NcclLog, EachPortOfAMergedAdapterCounts) {
  const std::string log = recording("nccl-healthy.log");
  const std::string merged = replaced(log, "[0]mlx5_0:1/IB [1]mlx5_1:1/IB [RO]; OOB eth0:10.0.0.1",
                                      "[0]={[0] mlx5_0:1/IB, [1] mlx5_1:1/IB} [RO]; OOB eth0:10.0.0.1");
  ASSERT_NE(merged, log);
  EXPECT_EQ(selection_from(merged).status, Status::Pass);
  EXPECT_THAT(selection_from(replaced(merged, " [1]mlx5_1:1/IB", "")).reason,
              HasSubstr("node02: NCCL uses 1 HCA"));
}

TEST(NcclLog, TornNamesAreNoHostsAndOldRingsShowTheirNetwork) {
  EXPECT_EQ(selection_from(recording("nccl-healthy.log") +
                           "nodnode01:4121:4161 [0] NCCL INFO cudaDriverVersion 12020\ne01:4121:4161 [0] "
                           "NCCL INFO Connected all rings\n")
                .status,
            Status::Pass);
  EXPECT_THAT(
      selection_from("node01:9:9 [0] NCCL INFO Ring 00 : 0[1a000] -> 1[1a000] [send] via NET/Socket/0\n")
          .reason,
      HasSubstr("fell back to sockets"));
}

TEST(NcclLog, ALogThatSaysTooLittleIsNoPass) {
  const std::string log = recording("nccl-healthy.log");
  for (const auto size : {std::size_t{0}, log.find("NET/IB"), log.find("Channel")})
    EXPECT_EQ(selection_from(log.substr(0, size)).status, Status::Skip);
}

std::vector<triage::SizeSweep> sweeps_from(const std::string& output) {
  triage::NcclTestsReader reader("saved");
  reader.read(output);
  return reader.finish();
}

triage::LayerResult collectives_from(const std::vector<triage::SizeSweep>& sweeps,
                                     const triage::SweepLimits& limits = {}) {
  triage::Examination layer(triage::Layer::collectives);
  triage::examine_sweeps(sweeps, limits, layer);
  return layer.conclude();
}

TEST(NcclTests, RowsAreReadByTheirHeaderEvenWhenTheLogSplitsThem) {
  const std::string output = recording("all_reduce_perf.txt");
  const std::string before_2022 =
      replaced(replaced(replaced(output, "    root", ""), "      -1", ""), "#wrong", "error");
  const std::string split_rows = replaced(output, "      -1",
                                          "      -1node01:4121:4161 [0] NCCL INFO Connected all rings\n"
                                          "node02:1:2 [0] NCCL INFO 2 coll channels\n");
  for (const auto& form : {output, before_2022, split_rows, replaced(output, "\n", "\r\n 0: "),
                           replaced(output, "94.30", "9.43e+01")}) {
    const auto sweeps = sweeps_from(form);
    ASSERT_THAT(sweeps, SizeIs(1));
    EXPECT_EQ(encode(sweeps[0].points),
              R"([{"bytes":1048576,"busbw":21.4},{"bytes":16777216,"busbw":71.8},)"
              R"({"bytes":268435456,"busbw":92.6},{"bytes":1073741824,"busbw":94.3}])");
    EXPECT_THAT(sweeps[0].hosts, ElementsAre("node01", "node02"));
    EXPECT_EQ(sweeps[0].collective, "all_reduce");
  }
}

TEST(NcclTests, AnOutputThatDoesNotNameItsCollectiveShowsItInItsRows) {
  const auto sweep = [](const std::string& row, const std::string& columns = "redop root") {
    return sweeps_from("# Rank 0 Pid 1 on a device 0\n# Rank 1 Pid 1 on b device 0\n# size count type " +
                       columns + " time algbw busbw #wrong time algbw busbw #wrong\n1073741824 " + row +
                       "\n# Out of bounds values : 0 OK\n")
        .at(0);
  };
  const auto gather = sweep("134217728 float none -1 5921 181 170 0 5921 181 170 0");
  const auto exchange = sweep("134217728 float none -1 24552 43 41 0 24552 43 41 N/A");
  const auto unchecked = sweep("134217728 float none -1 24552 43 41 N/A 24552 43 41 N/A");
  EXPECT_EQ(gather.collective, "all_gather");
  EXPECT_EQ(exchange.collective, "alltoall");
  EXPECT_EQ(unchecked.collective, "");
  EXPECT_EQ(sweep("268435456 float sum -1 9 9 9 0 9 9 9 0").collective, "all_reduce");
  EXPECT_EQ(sweep("134217728 float sum -1 9 9 9 0 9 9 9 0").collective, "reduce_scatter");
  EXPECT_THAT(sweep("134217728 float      4271 251 220 N/A 4271 251 220 N/A", "redop").points, SizeIs(1));
  EXPECT_EQ(collectives_from({gather, exchange, unchecked,
                              sweep("134217728 float none -1 5921 181 170 N/A 5921 181 170 N/A")})
                .status,
            Status::Skip);
}

TEST(NcclTests, OneOutputPassesOnlyAgainstSomething) {
  const std::string output = recording("all_reduce_perf.txt");
  EXPECT_EQ(collectives_from(sweeps_from(output)).status, Status::Skip);
  EXPECT_EQ(collectives_from(sweeps_from(output), {90}).status, Status::Pass);
  EXPECT_EQ(collectives_from(sweeps_from(output), {95}).status, Status::Fail);
  EXPECT_EQ(collectives_from(sweeps_from(output.substr(0, output.find("# Out of"))), {90}).status,
            Status::Skip);
  const std::string other_pair = replaced(output, "node02", "node03");
  EXPECT_EQ(collectives_from(sweeps_from(output + other_pair)).status, Status::Pass);
  EXPECT_THAT(blamed_in(collectives_from(
                  sweeps_from(output + replaced(replaced(other_pair, "   9", "   4"), "   7", "   4")))),
              ElementsAre("ambiguous node01 node03"));
}

TEST(NcclTests, WrongValuesErrorsAndACollapseFail) {
  const std::string output = recording("all_reduce_perf.txt");
  const auto reason = [](const std::string& text) { return collectives_from(sweeps_from(text)).reason; };
  EXPECT_THAT(reason(replaced(output, "92.60      0", "92.60     12")), HasSubstr("gave wrong results"));
  EXPECT_THAT(reason(replaced(output, "# Out of bounds values : 0 OK",
                              "node02: Test NCCL failure common.cu:401 'remote process exited'")),
              HasSubstr("ended with: Test NCCL failure"));
  EXPECT_THAT(reason(replaced(replaced(output, "94.30", "9.43"), "93.80", "9.38")),
              HasSubstr("falls from 92.6 to 9.43 GB/s"));
}

TEST(Scaling, OnlyTheStepAtWhichItBreaksIsNamed) {
  const auto scaled = [](const std::vector<double>& peaks) {
    std::vector<triage::SizeSweep> sweeps;
    for (const int count : {1, 2, 8}) {
      triage::SizeSweep sweep{.collective = "all_reduce",
                              .ranks = 8 * count,
                              .path = count > 1 ? Path::rdma : Path::nvlink,
                              .points = {{std::uint64_t{1} << 30U, peaks.at(sweeps.size())}},
                              .complete = true};
      for (int number = 1; number <= count; ++number) sweep.hosts.push_back(fmt::format("n{}", number));
      sweeps.push_back(sweep);
    }
    return collectives_from(sweeps, {.between_hosts_gb_per_s = 97});
  };
  EXPECT_EQ(scaled({470, 160, 92}).status, Status::Pass);
  EXPECT_EQ(scaled({470, 160, 30}).reason,
            "n[1-8]: scaling breaks between 2 and 8 hosts: all_reduce on 8 hosts reaches 30 GB/s, against "
            "160 on 2 hosts");
  EXPECT_EQ(scaled({470, 20, 12}).reason,
            "n[1-2]: scaling breaks between 1 and 2 hosts: all_reduce on 2 hosts reaches 20 GB/s, against 97 "
            "that the rails carry");
}

class TriageWithoutHosts : public ::testing::Test {
 protected:
  Result triage_of(const Arguments& arguments) { return mndiag_at(home.path(), with({"triage"}, arguments)); }
  std::string saved(const std::string& name, const std::string& text) {
    std::ofstream(home.path() / name) << text;
    return home.path() / name;
  }
  os::ScratchFolder home;
};

TEST_F(TriageWithoutHosts, ALogNamesItsLayerAndSuggestsNoVariable) {
  const Result result =
      triage_of({"--json", "--strict", "--nccl-log", recording_path("nccl-socket-fallback.log"),
                 "--nccl-tests", recording_path("all_reduce_perf.txt"), "--min-bandwidth", "80"});
  ASSERT_EQ(result.status, 1) << result;
  EXPECT_EQ(result.json["first_bad_layer"], "nccl-selection");
  EXPECT_EQ(statuses_in(result), "Skip Skip Skip Skip Fail Pass");
  EXPECT_THAT(json_text(result.json["next_steps"]) + json_text(result.json["tuning"]),
              Not(HasSubstr("NCCL_")));
  EXPECT_THAT(
      os::run_and_capture({.arguments = {"tar", "-xOzf", result.json["archive"], "--wildcards", "*/given/*"}},
                          os::Seconds(60))
          .output,
      HasSubstr("Using network Socket"));
}

TEST_F(TriageWithoutHosts, LogsAreReadAsTheyAreKept) {
  const std::string log = recording("nccl-socket-fallback.log");
  std::string utf16 = "\xff\xfe";
  for (const char letter : log) utf16 += {letter, '\0'};
  create_directory(home.path() / "logs");
  os::run_and_capture({.arguments = {"gzip", saved("logs/job.out", log)}}, os::Seconds(60));
  for (const auto& path : {saved("utf16", utf16), saved("coloured", replaced(log, "node0", "\x1b[36mnode0")),
                           saved("holes", std::string(3 << 20, '\0') + log), (home.path() / "logs").string()})
    EXPECT_THAT(blamed_in(triage_of({"--json", "--nccl-log", path}), "nccl-selection"),
                ElementsAre("host node01 node02"))
        << path;
}

TEST_F(TriageWithoutHosts, OtherFilesInAFolderArePassedOver) {
  create_directory(home.path() / "in");
  saved("in/nodes.txt", "node01\n");
  const Arguments folder{"--json", "--nccl-tests", home.path() / "in"};
  EXPECT_THAT(triage_of(folder).failure(), HasSubstr("holds no table"));
  saved("in/all_reduce.out", recording("all_reduce_perf.txt"));
  const Result result = triage_of(folder);
  EXPECT_THAT(result.json["measurements"], SizeIs(4)) << result;
  EXPECT_THAT(json_text(result.json["notices"]), HasSubstr("nodes.txt"));
}

TEST_F(TriageWithoutHosts, BadInputIsRefusedWithItsCause) {
  const Arguments log{"--nccl-log", recording_path("nccl-healthy.log")};
  for (const auto& [arguments, status, cause] : std::vector<std::tuple<Arguments, int, std::string>>{
           {{}, 2, "--hostList is required"},
           {{"--nccl-log", "/no/such/file"}, 2, "No such file"},
           {{"--nccl-tests", saved("prose", "hello\n")}, 2, "holds no table"},
           {with(log, {"--owner", "network=me"}), 2, "--owner needs LAYER=TEXT"},
           {with(log, {"--known-good", "a"}), 2, "needs --hostList"},
           {with(log, {"--baseline", "absent"}), 2, "absent"},
           {with(log, {"--archive", saved("file", "") + "/a.tar.gz"}), 18, "cannot write the archive"}}) {
    const Result result = triage_of(with({"--json"}, arguments));
    EXPECT_EQ(result.status, status) << result;
    EXPECT_THAT(result.failure(), HasSubstr(cause));
    EXPECT_TRUE(result.json.at("status").is_null());
  }
}

TEST_F(TriageWithoutHosts, NamesAndOwnersCannotSteerTheTerminal) {
  const Result result = triage_of({"--nccl-tests", saved("a\x1b[2J", recording("all_reduce_perf.txt")),
                                   "--min-bandwidth", "200", "--owner", "Collectives=\x1b[31mred team"});
  EXPECT_THAT(result.out, HasSubstr("The first bad layer is collectives"));
  EXPECT_THAT(result.out, HasSubstr("[31mred"));
  EXPECT_THAT(result.out, Not(HasSubstr("\x1b")));
}

}  // namespace
}  // namespace mndiag::test
