// The commands that read stored runs, and every format, through the real program and the formats' own
// checkers.
#include <dlfcn.h>

#include <fstream>

#include "results/rendering/document.hpp"
#include "results/rendering/result_view.hpp"
#include "results/storage/files.hpp"
#include "results/storage/run_folder.hpp"
#include "tests/cluster/test_cluster.hpp"
#include "tests/reports/made_up_runs.hpp"

namespace mndiag::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Stored : public ::testing::Test {
 protected:
  Result run(const Arguments& arguments) { return mndiag_at(home_.path(), arguments); }
  [[nodiscard]] std::string file(const std::string& name) const { return home_.path() / name; }

  std::string store(Report report, const std::string& id) {
    storage::RunFolder folder(state_, id);
    report.run.id = id;
    report.run.dir = folder.path();
    folder.finish({}, {}, report);
    return report.run.dir;
  }

  // What a shell command prints when it is given the last result in that format.
  std::string through(const std::string& format, const std::string& command) {
    EXPECT_EQ(run({"show", "last", "--output", format + "=~/shown"}).status, 0);
    const Result result =
        Running({.arguments = {"/bin/sh", "-c", fmt::format("cd {} && {} <shown", file(""), command)},
                 .environment = os::own_environment()},
                file("tool"))
            .finish();
    EXPECT_EQ(result.status, 0) << result;
    return std::string(trim(result.out));
  }
  std::string xpath(const std::string& format, const std::string& path) {
    return through(format, fmt::format("xmllint --huge --xpath {} -", shell_quote(path)));
  }
  std::string csv_query(const std::string& query) {
    return through("csv", "sqlite3 :memory: '.import --csv shown t' " + shell_quote(query));
  }
  std::string junit_counts() {
    const std::string counted =
        xpath("junit", "concat(count(//testcase), count(//failure), count(//error), count(//skipped))");
    EXPECT_EQ(
        counted,
        xpath(
            "junit",
            "concat(//testsuite/@tests, //testsuite/@failures, //testsuite/@errors, //testsuite/@skipped)"));
    return counted;
  }

  os::ScratchFolder home_;
  std::filesystem::path state_ = home_.path() / ".local/state/mndiag";
};

MadeUpRun six_gpus(const std::function<double(int, int)>& rate) {
  return MadeUpRun("mnnvbandwidth", 3, 2).pairs(rate);
}
Report judged(const std::function<double(int, int)>& rate) {
  return six_gpus(rate).judged_by(six_gpus(everywhere(800)).baseline()).report;
}
Report slow_sender() {
  return judged([](int from, int) { return from == 2 ? 400 : 800; });
}

TEST_F(Stored, ARunIsFoundByIdByPathAndAsLastAndReadBackWhole) {
  const std::string older = store(slow_sender(), "20260130-020000-ffffff");
  store(judged(everywhere(800)), "20260131-020000-000000");
  Report part = slow_sender();
  part.run.labels["isolates"] = "20260131-020000-000000";
  store(part, "20260131-020500-000000");

  const std::string stored = os::read_small_file(older + "/result.json");
  for (const auto& name :
       Arguments{"20260130-020000-ffffff", "20260130", "last~1", older, older + "/result.json"})
    EXPECT_EQ(run({"show", name, "--json"}).out, stored) << name;
  EXPECT_EQ(run({"show", "last", "--strict"}).status, 0);
  EXPECT_EQ(run({"show", "last~1", "--strict"}).status, 1);
  EXPECT_THAT(run({"show", "20260131"}).err, HasSubstr("2 ids start with"));
}

TEST_F(Stored, WhatCannotBeReadIsRefusedWithTheCause) {
  const auto refusal_of = [&](const std::string& text) {
    storage::write_atomically(file("result"), text);
    const Result result = run({"show", file("result"), "--json"});
    EXPECT_EQ(result.status, 2) << result;
    return result.json["failure"].value("message", "");
  };
  EXPECT_THAT(run({"show", "last"}).err, HasSubstr("there is no run"));
  EXPECT_THAT(run({"repair", "--from", "events.jsonl"}).err, HasSubstr("no such file"));
  std::filesystem::create_directories(state_ / "triage/t1");
  storage::write_atomically(state_ / "triage/t1/result.json", "{}");
  EXPECT_THAT(run({"show", "t1"}).err, HasSubstr("'t1' is a triage"));
  EXPECT_THAT(refusal_of("{\"format_version\": 1, \n\"comm"), HasSubstr("line 2"));
  EXPECT_THAT(refusal_of(R"({"format_version": 2})"), HasSubstr("newer mndiag"));
  EXPECT_THAT(refusal_of(R"({"format_version": 1, "command": "doctor"})"), HasSubstr("not the document of"));
  Json document = rendering::result_document(slow_sender());
  document["hosts"][0]["entities"][0]["status"] = nullptr;
  EXPECT_THAT(refusal_of(json_text(document)), HasSubstr("status for every device"));
}

TEST_F(Stored, JunitTellsFailSkipAndCouldNotTestApart) {
  store(slow_sender(), "1-a");
  EXPECT_EQ(junit_counts(), "6100");
  EXPECT_EQ(xpath("junit", "string(//testcase[failure]/@name)"), "n2=0");

  store(judged([](int from, int to) { return from == 0 && to == 5 ? 400 : 800; }), "2-a");
  EXPECT_EQ(junit_counts(), "7102") << "a bad link fails no device, but must fail the suite";

  Report report = slow_sender();
  report.set_failure(failure_from({{Stage::connection, "n1", "no route", "Check it."}}));
  store(report, "3-a");
  EXPECT_EQ(junit_counts(), "1010");
}

TEST_F(Stored, MetricsPassPromtoolAndHoldTheVerdictsAndRates) {
  store(slow_sender(), "1-a");
  EXPECT_EQ(through("prometheus", "promtool check metrics"), "");
  EXPECT_THAT(through("prometheus", "grep '^mndiag_device_status.*\"fail\".* 1$'"),
              ::testing::MatchesRegex(R"([^ ]*device="0",host="n2"[^ ]* 1)"));
  EXPECT_NEAR(
      std::stod(through("prometheus", R"(awk '/^mndiag_bandwidth.*device="0",host="n2"/ {print $2}')")),
      400e9, 5e9);
}

TEST_F(Stored, HostileTextStaysTextInEveryFormat) {
  const std::string hostile = "=cmd()\"'<script>alert(1)</script>]]>&\x1b[2J\n\\,;@x\xc2\x9b\xef\xbf\xbf\xff";
  const std::string shown = R"x(=cmd()"'<script>alert(1)</script>]]>&\x1b[2J\x0a\,;@x\xc2\x9b)x";
  Report report = slow_sender();
  const auto rename = [&](auto& name) {
    if (const std::string& text = name; text.starts_with("n2")) name = hostile + text.substr(2);
  };
  for (auto& measurement : report.measurements) {
    rename(measurement.from);
    rename(measurement.to);
    measurement.testcase = hostile;
  }
  Finding& finding = report.findings.at(0);
  DeviceReport& device = report.hosts[1].devices[0];
  for (auto* name : {&report.hosts[1].name, finding.hosts.data(), finding.devices.data()}) rename(*name);
  for (auto* text : {&finding.message, &finding.next_step, &device.reason, &device.info.uuid,
                     &device.info.model, &report.hosts[1].driver_version, &report.run.labels["a-b"],
                     &report.run.workload, &report.run.started, &report.notices.emplace_back()})
    *text = hostile;
  report.failed_transfers.push_back({hostile, hostile + "=0", "n1=0", "error", hostile});
  const std::string folder = store(report, "2-a");
  storage::append_to_file(folder + "/records.jsonl",
                          encode(Record{2, 1.5, record::Error{.message = hostile}}) + "\n");
  store(slow_sender(), "1-a");

  for (const auto format : names_of<rendering::Format>()) {
    const Result result = run({"show", "last", "--format", std::string(format)});
    EXPECT_THAT(result.out, AllOf(HasSubstr("cmd()"), Not(HasSubstr("\x1b")), Not(HasSubstr("\xc2\x9b")),
                                  Not(HasSubstr("\xff"))))
        << format;
  }
  EXPECT_THAT(run({"compare", "last~1", "last"}).out, AllOf(HasSubstr("cmd()"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(xpath("junit", "string(//testcase[failure]/@name)"), ::testing::StartsWith(shown));
  EXPECT_EQ(xpath("html", "count(//script)"), "0");
  EXPECT_THAT(xpath("html", "string(//section[h2='Timeline']//li)"), HasSubstr("=0: " + shown));
  EXPECT_EQ(through("prometheus", "promtool check metrics"), "");
  EXPECT_THAT(csv_query("select host from t where record = 'host' and status = 'Fail'"),
              ::testing::StartsWith("'=cmd()\"'<script>"));
  EXPECT_EQ(through("csv", R"x(awk '/(^|[,;])"? *[=+@]/')x"), "");
  EXPECT_EQ(csv_query("select count(*) from t where record = 'measurement' and unit = 'GB/s'"), "30");
}

TEST_F(Stored, ThePageIsSelfContainedAndLeadsWithTheVerdict) {
  store(MadeUpRun("nccl", 2, 1).all_reduce({1, 4, 16, 40}).report, "1-a");
  EXPECT_EQ(xpath("html", "count(//section[h2='Bandwidth against message size']//circle)"), "4");
  store(slow_sender(), "2-a");
  EXPECT_EQ(xpath("html", "concat(//h1/b, ', ', //h2)"), "Fail, What to do next");
  EXPECT_EQ(xpath("html", "count(//@src | //@href | //link | //script)"), "0");
  EXPECT_EQ(xpath("html", "count(//rect[@class='h3' or @class='h4'][starts-with(title, 'n2=0 to')])"), "5");
}

TEST(Page, ALargeRunStaysSmallAndNamesItsSlowPart) {
  MadeUpRun run("mnnvbandwidth", 144, 4);
  for (std::size_t from = 0; from < run.devices.size(); ++from) {
    for (std::size_t step = 5; step < run.devices.size(); step += 36) {
      run.report.measurements.push_back({"write", run.devices[from],
                                         run.devices[(from + step) % run.devices.size()], Path::nvlink, 1024,
                                         "median", from == 301 ? 300.0 : 800.0, "GB/s"});
    }
  }
  const std::string page = rendering::render({.report = run.report}, rendering::Format::html);
  EXPECT_LT(page.size(), 1'000'000U);
  EXPECT_THAT(page, HasSubstr(">n76=1</text>"));
}

TEST_F(Stored, ASweepRendersInEveryFormatWithItsRunsFigures) {
  Report group = judged(everywhere(800));
  group.run.labels["sweep"] = "1-s";
  store(group, "2-a");
  rendering::SweepReport sweep{
      .run = group.run,
      .status = Status::Fail,
      .hosts = {{"n1", Status::Pass, false, std::nullopt, "", "", "2-a"},
                {"n2", Status::Skip, false, "busy", "held by ops"},
                {"n4", Status::Fail, false, "lost_gpu", "GPU 1 is lost"}},
      .runs = {{"2-a", "/moved", Status::Pass}, {"3-pruned", "/moved", Status::Pass}}};
  sweep.run.id = "1-s";
  std::filesystem::create_directories(state_ / "sweeps/1-s");
  storage::write_atomically(state_ / "sweeps/1-s/result.json",
                            rendering::document_text(rendering::sweep_document(sweep)));

  EXPECT_EQ(run({"show", "last", "--json"}).json, rendering::sweep_document(sweep));
  EXPECT_EQ(junit_counts(), "3101");
  EXPECT_EQ(xpath("junit", "string(//skipped/@message)"), "busy: held by ops");
  EXPECT_EQ(through("prometheus", "promtool check metrics"), "");
  EXPECT_EQ(csv_query("select host, count(*) from t where record = 'measurement' group by host"), "n1|10");
  EXPECT_THAT(xpath("html", "string(//main)"),
              AllOf(HasSubstr("GPU 1 is lost"), HasSubstr("1 run are left out")));
  EXPECT_THAT(run({"baseline", "save", "good", "last"}).err, HasSubstr("it failed"));
}

TEST_F(Stored, ABadOutputIsRefusedBeforeTheRunAndAFailureReplacesAnOldPass) {
  const Arguments never_runs{"--hostList", "localhost", "--backend", "cpu",
                             "--baseline", "absent",    "--output"};
  EXPECT_THAT(run(with(never_runs, {"pdf=" + file("x")})).err, HasSubstr("there is no format 'pdf'"));
  EXPECT_THAT(run(with(never_runs, {"html"})).err, HasSubstr("FORMAT=FILE"));
  EXPECT_EQ(run(with(never_runs, {"html=" + file("absent/x")})).status, 18);
  EXPECT_EQ(run(with(never_runs, {"html=" + file("")})).status, 18);
  EXPECT_FALSE(std::filesystem::exists(state_));

  storage::write_atomically(file("metrics"), "an old Pass");
  std::filesystem::create_symlink(file("metrics"), file("link"));
  EXPECT_NE(run(with(never_runs, {"Prometheus=~/link"})).status, 0);
  EXPECT_THAT(os::read_small_file(file("metrics")),
              ::testing::ContainsRegex("mndiag_orchestration_failure[^ ]* 1"));
}

TEST_F(Stored, BaselinesAreSavedListedShownAndDeleted) {
  store(six_gpus(everywhere(800)).report, "1-a");
  store(six_gpus(everywhere(820)).report, "2-a");
  EXPECT_EQ(run({"baseline", "save", "good", "last", "--json"}).json["replaced"], false);
  EXPECT_EQ(
      run({"baseline", "save", "good", "1-a", "2-a", "last", "--tolerance", "20", "--json"}).json["replaced"],
      true);
  const Json saved = run({"baseline", "show", "good", "--json"}).json["baseline"];
  EXPECT_EQ(saved["profiles"][0]["figures"][0]["distribution"]["samples"], 60);
  EXPECT_EQ(saved["tolerance"], 0.2);

  storage::write_atomically(state_ / "baselines/broken.json", R"({"format_version": 1})");
  EXPECT_THAT(run({"baseline", "list"}).out,
              AllOf(HasSubstr("6 ranks on 3 hosts"), HasSubstr("broken.json")));
  EXPECT_EQ(run({"baseline", "save", "../out", "last"}).status, 2);
  EXPECT_THAT(run({"baseline", "show", "god"}).err, HasSubstr("'good'?"));
  EXPECT_EQ(run({"baseline", "delete", "good"}).status, 0);
  EXPECT_EQ(run({"baseline", "show", "good"}).status, 2);
}

TEST_F(Stored, CompareNamesWhatChanged) {
  store(six_gpus(everywhere(800)).report, "1-a");
  Report after = slow_sender();
  after.hosts[1].devices[1].info.uuid = "GPU-new";
  after.run.environment["NCCL_ALGO"] = "Ring";
  store(after, "2-a");

  const Json found = run({"compare", "1-a", "2-a", "--json"}).json;
  EXPECT_EQ(found["comparable"], true);
  EXPECT_EQ(json_text(found["changes"]), R"x([{"what":"NCCL_ALGO","before":"(unset)","after":"Ring"}])x");
  EXPECT_THAT(json_text(found["hosts"]),
              AllOf(HasSubstr(R"("GPU 1 UUID","before":"GPU-2-1","after":"GPU-new")"),
                    HasSubstr(R"("n2","what":"status","before":"Pass","after":"Fail")")));
  EXPECT_EQ(found["new_findings"].size(), 1U);
  EXPECT_EQ(found["figures"][0]["speed"], "same");
  ASSERT_EQ(found["devices"].size(), 1U);
  EXPECT_EQ(found["devices"][0]["device"], "n2=0");
  EXPECT_EQ(found["devices"][0]["direction"], "send");
  EXPECT_NEAR(found["devices"][0]["change_percent"].get<double>(), -50, 2);
  EXPECT_EQ(run({"compare", "2-a", "1-a", "--json"}).json["gone_findings"].size(), 1U);

  store(MadeUpRun("nccl", 2, 1).all_reduce({1}).report, "3-a");
  EXPECT_EQ(run({"compare", "1-a", "3-a", "--json"}).json["mismatches"][0]["what"], "workload");
}

TEST_F(Stored, AnEmptyResultKeepsItsPlaceAndBlocksNoOther) {
  store(six_gpus(everywhere(800)).report, "1-a");
  std::ofstream(store(six_gpus(everywhere(800)).report, "2-a") + "/result.json").flush();
  EXPECT_EQ(run({"show", "last~1", "--json"}).json["run"]["id"], "1-a");
  EXPECT_THAT(run({"show", "last", "--json"}).failure(), HasSubstr("2-a/result.json"));
}

TEST_F(Stored, ABackupThatCannotBeWrittenLeavesTheOlderOneAndTheBaseline) {
  store(six_gpus(everywhere(800)).report, "1-a");
  for (const char* percent : {"20", "30"}) run({"baseline", "save", "good", "last", "--tolerance", percent});
  const Result full = Running({.arguments = {"prlimit", "--fsize=500", built_mndiag, "baseline", "save",
                                             "good", "last", "--state-dir", state_}},
                              file("tool"))
                          .finish();
  EXPECT_EQ(full.status, 18) << full;
  EXPECT_EQ(parse_json(os::read_small_file(state_ / "baselines/good.json"))["tolerance"], 0.3);
  EXPECT_EQ(parse_json(os::read_small_file(state_ / "baselines/good.json.old"))["tolerance"], 0.2);
}

// Its share of the 512 MiB that scripts/benchmarks/large-result has for 2.6 million, beside the program
// itself.
TEST_F(Stored, AQuarterOfAMillionMeasurementsAreReadAndWrittenIn64MiB) {
  if (dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") != nullptr)
    GTEST_SKIP() << "a sanitizer needs more";
  const std::string stored =
      store(MadeUpRun("nvloom", 63, 8).pairs(everywhere(800)).report, "1-a") + "/result.json";
  const std::string script =
      R"(ulimit -d 65536; "$0" show "$1" --output json="$2" --output csv=/dev/null --output html=/dev/null && cmp "$1" "$2")";
  const Result shown =
      Running({.arguments = {"sh", "-c", script, built_mndiag, stored, file("copy")}}, file("tool")).finish();
  EXPECT_EQ(shown.status, 0) << shown.err;
}

}  // namespace
}  // namespace mndiag::test
