#include "results/storage/history.hpp"

#include "orchestrator/operations/sweep/sweep_store.hpp"
#include "results/storage/diagnoses.hpp"
#include "results/storage/files.hpp"
#include "results/storage/run_folder.hpp"
#include "tests/results/scenario.hpp"
#include "tests/sweep/sweeps.hpp"

namespace mndiag::test {
namespace {

class PastRuns : public ::testing::Test {
 protected:
  // Hosts n1 and n2, with two GPUs each.
  static Report healthy(int days_ago, double rate = 100) {
    Report report = verdicts::judge(Scenario(2, 2).plan, {});
    report = {.run = {.id = storage::new_run_id(),
                      .ended = utc_text(std::chrono::system_clock::now() - std::chrono::days(days_ago))},
              .status = Status::Pass,
              .hosts = report.hosts};
    for (auto& host : report.hosts) {
      host.status = Status::Pass;
      for (auto& device : host.devices) {
        device = {device.info, Status::Pass};
        report.measurements.push_back({"gemm_unpulsed", device_name(host.name, device.info.id), "",
                                       Path::unknown, 0, "median", rate + device.info.id, "GFLOP/s"});
      }
    }
    return report;
  }

  static Report failing(Report report, std::size_t host, Scope scope = Scope::device,
                        const std::string& reason = "wrong data") {
    HostReport& failed = report.hosts[host];
    report.status = failed.status = failed.devices[0].status = Status::Fail;
    failed.devices[0].reason = reason;
    report.findings.push_back(
        {FindingKind::corruption, Severity::error, scope, {failed.name}, {failed.name + "=0"}});
    return report;
  }

  // Returns its id.
  std::string store(Report report) {
    storage::RunFolder folder(state, report.run.id);
    report.run.dir = folder.path();
    storage::History(state).enter(report);
    folder.finish({}, {}, report);
    return report.run.id;
  }

  Result history(const Arguments& arguments) { return mndiag_at(home.path(), with({"history"}, arguments)); }
  Json asked(const Arguments& arguments = {}) {
    const Result result = history(with(arguments, {"--json"}));
    EXPECT_EQ(result.status, 0) << result;
    return result.json;
  }

  // The members of each item, joined by spaces.
  static Arguments lines(const Json& items, const Arguments& members) {
    Arguments texts;
    for (const auto& item : items) {
      Arguments parts;
      for (const auto& member : members)
        parts.push_back(item.at(member).is_string() ? item.at(member).get<std::string>()
                                                    : json_text(item.at(member)));
      texts.push_back(join(parts, " "));
    }
    return texts;
  }

  os::ScratchFolder home;
  std::filesystem::path state = home.path() / ".local/state/mndiag";
  attribution::Attribution blames_n2{
      .domain = attribution::FaultDomain::gpu, .summary = "Xid 79", .nodes = {"n2"}};
};

TEST_F(PastRuns, AskingCreatesNothing) {
  EXPECT_THAT(history({"n1"}).out, HasSubstr("nothing is recorded"));
  EXPECT_THAT(asked({"--prune", "1"})["pruned"], IsEmpty());
  EXPECT_FALSE(exists(state));
}

TEST_F(PastRuns, AHostHasVerdictsAndATrendOfItsSlowestGpuUnderLikeConditions) {
  store(healthy(5, 100));
  store(healthy(4, 100));
  Report other_size = healthy(3, 10);
  other_size.run.parameters = {{"mnubergemm.size", "64"}};
  store(other_size);
  store(failing(healthy(2, 80), 0));
  Report unfinished = healthy(1);
  unfinished.set_failure(failure_from({{Stage::reservation, "n1", "taken"}}));
  store(unfinished);

  const Json n1 = asked({"N1"});
  EXPECT_THAT(lines(n1["verdicts"], {"status", "reason_code"}),
              ElementsAre("null reservation", "Fail corruption", "Pass null", "Pass null", "Pass null"));
  EXPECT_THAT(lines(n1["hosts"], {"hostname", "passed", "failed", "status"}), ElementsAre("n1 3 1 Fail"));
  EXPECT_THAT(lines(n1["trends"], {"values"}), ElementsAre("[100.0,100.0,80.0]", "[10.0]"));
  EXPECT_NEAR(n1["trends"][0]["change_percent"].get<double>(), -20, 1e-9);
  EXPECT_THAT(asked({"n1", "--limit", "2"})["verdicts"], SizeIs(2));
  store(healthy(30));
  EXPECT_THAT(asked({"--days", "10"})["runs"], SizeIs(5));
}

TEST_F(PastRuns, AGpuIsFollowedToAnotherHost) {
  store(failing(healthy(2), 0));
  Report moved = healthy(1);
  std::swap(moved.hosts[0].devices[0].info.uuid, moved.hosts[1].devices[0].info.uuid);
  store(failing(moved, 1));
  const Json gpu = asked({"gpu-1-0"});
  EXPECT_THAT(lines(gpu["verdicts"], {"hostname", "device", "status"}),
              ElementsAre("n2 0 Fail", "n1 0 Fail"));
  EXPECT_THAT(lines(gpu["gpus"], {"hostname", "failures"}), ElementsAre("n1 1", "n2 1"));
  for (const Json& view : {gpu, asked(), asked({"n1"})})
    EXPECT_THAT(lines(view["repeat_offenders"], {"uuid", "hostname", "failures"}),
                ElementsAre("GPU-1-0 n2 2"));
}

TEST_F(PastRuns, OffencesAreCountedByOccasionAndWithoutDrills) {
  const std::string first = store(failing(healthy(3), 1, Scope::host));
  Report isolation = failing(healthy(3), 1, Scope::host);
  isolation.run.labels["isolates"] = first;
  store(isolation);
  Report drill = failing(healthy(2), 1);
  drill.run.drills = {{DrillKind::corrupt, "n2"}};
  store(drill);
  EXPECT_THAT(asked()["repeat_offenders"], IsEmpty());

  storage::record_diagnosis(state, "12", blames_n2);
  storage::record_diagnosis(state, "12", blames_n2);
  storage::record_diagnosis(state, "13", {.suspects = {"n2"}});
  store(failing(healthy(1), 1, Scope::host));
  EXPECT_THAT(lines(asked()["repeat_offenders"], {"hostname", "uuid", "failures", "reason"}),
              ElementsAre("n2 null 3 Xid 79"));
  EXPECT_THAT(asked({"n2"})["diagnoses"], SizeIs(2));
}

TEST_F(PastRuns, ASweepHasTheLastWordOnItsHostsEvenIfItWasReadWhileRunning) {
  rendering::SweepReport sweep{.run = healthy(1).run,
                               .failure = failure_from({{Stage::timeout, "", "still running"}}),
                               .hosts = {{"n1"}, {"n2"}}};
  sweep.run.dir = state / "sweeps" / sweep.run.id;
  sweep::save_sweep(sweep);
  EXPECT_THAT(lines(asked()["hosts"], {"status"}), ElementsAre("Skip", "Skip"));

  Report as_partner = failing(healthy(1), 1);
  as_partner.hosts[0].status = Status::Skip;
  as_partner.run.labels["sweep"] = sweep.run.id;
  store(as_partner);
  sweep.hosts = {{"n1", Status::Pass}, {"n2", Status::Fail}};
  sweep::save_sweep(sweep);
  EXPECT_THAT(lines(asked()["hosts"], {"status", "passed", "failed", "skipped"}),
              ElementsAre("Pass 1 0 0", "Fail 0 1 0"));
  EXPECT_THAT(lines(asked({"n1"})["verdicts"], {"run"}), ElementsAre(sweep.run.id));
  EXPECT_THAT(asked()["repeat_offenders"], IsEmpty());
}

TEST_F(PastRuns, TextStaysText) {
  Report report = failing(healthy(1), 0, Scope::device, "\x1b[2J' --");
  report.hosts[0].devices[0].info.uuid = "\x1b]0;x\a";
  store(report);
  EXPECT_THAT(history({"n1"}).out, ::testing::AllOf(HasSubstr("[2J'"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(asked({"' OR ''='"})["verdicts"], IsEmpty());
}

TEST_F(PastRuns, ARebuildGivesTheSameAnswersAndKeepsWhatHasNoFolder) {
  store(failing(healthy(3), 0));
  store(failing(healthy(2, 50), 0));
  const Json without_job = asked({"n1"});
  remove(storage::history_database(state));
  EXPECT_EQ(asked({"n1"}), without_job);

  const storage::Schema ledger{"ledger", {"CREATE TABLE steps (a); INSERT INTO steps VALUES (1)"}};
  storage::Database(storage::history_database(state), ledger).execute("UPDATE verdicts SET status = 'Skip'");
  storage::Database(storage::history_database(state), ledger).execute("INSERT INTO steps VALUES (2)");
  storage::record_diagnosis(state, "12", blames_n2);
  remove_all(state / "runs" / store(healthy(1)));
  create_directory(state / "runs/broken");
  storage::write_atomically(state / "runs/broken/result.json", "{");
  Json rebuilt = asked({"n1", "--rebuild"});
  EXPECT_THAT(std::exchange(rebuilt["notices"], Json::array()).get<Arguments>(),
              ElementsAre(HasSubstr("broken")));
  EXPECT_EQ(rebuilt, without_job);
  EXPECT_THAT(asked()["diagnoses"], SizeIs(1));
  EXPECT_THAT(storage::Database(storage::history_database(state), ledger).query("SELECT * FROM steps"),
              SizeIs(2));
}

TEST_F(PastRuns, ADamagedFileIsSetAsideOnlyByARebuildAndANewerOneNever) {
  store(healthy(1));
  storage::write_atomically(storage::history_database(state), std::string(5000, 'x'));
  const Result refused = history({});
  EXPECT_EQ(refused.status, 18);
  EXPECT_THAT(refused.err, HasSubstr("--rebuild"));
  const Json rebuilt = asked({"--rebuild"});
  EXPECT_THAT(rebuilt["runs"], SizeIs(1));
  EXPECT_THAT(rebuilt["notices"].get<Arguments>(), ElementsAre(HasSubstr("history.db.damaged-")));

  storage::History(state).database().execute("UPDATE schema_versions SET version = 99");
  EXPECT_THAT(history({"--rebuild", "--json"}).failure(), HasSubstr("newer mndiag"));
}

TEST_F(PastRuns, PruningTakesOldRunsButNotThoseOfANewerSweepOrOneThatMayBeRunning) {
  const std::string old = store(healthy(100));
  const std::string parent = store(healthy(29));
  Report part = healthy(31);
  part.run.labels["sweep"] = parent;
  store(part);
  const storage::RunFolder running(state, storage::new_run_id());
  const storage::RunFolder killed(state, storage::new_run_id());
  last_write_time(running.path(), std::chrono::file_clock::now() - std::chrono::days(40));
  last_write_time(killed.path(), std::chrono::file_clock::now() - std::chrono::days(70));

  const Json expected = Arguments{killed.path().filename(), old};
  EXPECT_EQ(asked({"--prune", "30", "--dry-run"})["pruned"], expected);
  EXPECT_EQ(history({"n1", "--prune", "30"}).status, 2);
  EXPECT_EQ(asked({"--prune", "30"})["pruned"], expected);
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(state / "runs")), 3);
  EXPECT_THAT(asked({"GPU-1-0"})["verdicts"], SizeIs(2));
}

TEST_F(PastRuns, ABudgetStartsWithTheHostsThatHaveGoneLongestWithoutAVerdict) {
  store(healthy(3));
  Report later = healthy(2);
  later.hosts[1].status = Status::Skip;
  store(later);
  const Arguments plan{"sweep", "--hostList", "n[1-3]", "--group-size", "1", "--dry-run", "--json"};
  const auto order = [&](const Arguments& more) {
    return json_text(mndiag_at(home.path(), with(plan, more)).json["dry_run"]["groups"]);
  };
  EXPECT_EQ(order({"--budget", "2H"}), R"([["n3"],["n2"],["n1"]])");
  EXPECT_EQ(order({}), R"([["n1"],["n2"],["n3"]])");
  EXPECT_EQ(order({"--budget", "90", "--backend", "cpu"}), order({}));
  for (const Arguments& bad :
       {Arguments{"--budget", "soon"}, {"--budget", "0"}, {"--budget", "61d"}, {"--group-by", "size"}})
    EXPECT_THAT(mndiag_at(home.path(), with(plan, bad)).failure(), HasSubstr(bad[0]));
}

}  // namespace
}  // namespace mndiag::test
