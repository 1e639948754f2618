// What `mndiag repair` decides, without a cluster. Nothing here reaches a host.
#include <fstream>

#include "orchestrator/operations/repair/host_use.hpp"
#include "orchestrator/operations/repair/repair.hpp"
#include "results/rendering/sweep_report.hpp"
#include "tests/slurm/fault_documents.hpp"

namespace mndiag::test {
namespace {

const std::string harmless_commands = R"(
  [actions]
  reset-gpu.command = "/bin/true {host} {gpu}"
  reset-link.command = "/bin/true"
  reboot.command = ["/bin/true", "{host}"]
  replace.command = "/bin/true"
)";

class RepairPlan : public ::testing::Test {
 protected:
  Result plan(const std::string& evidence,
              const std::string& policy = "automatic = {gpu = true, host = true, fabric = true}") {
    std::ofstream(home_.path() / "evidence") << evidence;
    std::ofstream(home_.path() / "policy")
        << "scheduler = 'none'\ndiagnostic.arguments = '--allow-run-as-root'\n"
        << policy << harmless_commands;
    return command({"--from", home_.path() / "evidence", "--policy", home_.path() / "policy"});
  }

  // A policy under which a reboot only makes a file of the policy's name, and no host can be reached.
  std::string policy_file(const std::string& name, const std::string& more = "") {
    std::ofstream(path(name + ".toml")) << fmt::format(
        "scheduler = 'none'\nlimits.return_timeout = 0\nactions.reboot.command = ['/bin/touch', '{}']\n"
        "diagnostic.arguments = ['--allow-run-as-root', '--ssh-command', '/bin/sh -c \"exit 255\"']\n{}",
        path(name), more);
    return path(name + ".toml");
  }

  [[nodiscard]] std::string path(const std::string& name) const { return home_.path() / name; }
  static Json first(const Result& result) { return result.json.at("actions").at(0); }

  Result command(const Arguments& arguments) {
    return mndiag_at(home_.path(), with({"repair", "--json", "--state-dir", home_.path()}, arguments));
  }

  // "host action state: reason" for each action, a line each.
  static std::string summary(const Result& result) {
    if (result.status != 0) return result.failure();
    std::vector<std::string> lines;
    for (const auto& action : result.json.at("actions")) {
      lines.push_back(fmt::format(
          "{} {} {}: {}", action.at("host").is_null() ? "-" : action.at("host").get<std::string>(),
          action.value("action", ""), action.value("state", ""), action.value("reason", "")));
    }
    return join(lines, "\n");
  }

  // As if node02's GPU had been repaired so just now.
  void remember(Remedy remedy) {
    repair::Repair earlier{.id = "earlier",
                           .fault = {.host = "node02", .kinds = {{repair::FaultSource::gpu}}},
                           .remedy = remedy,
                           .acted = seconds_since_1970()};
    repair::RepairLedger(home_.path()).record(earlier, repair::RepairPhase::done, "");
  }

  static std::string a_minute_later(Report report) {
    report.run.ended = utc_text(std::chrono::system_clock::now() + std::chrono::minutes(1));
    return text_of(report);
  }

 private:
  os::ScratchFolder home_;
};

using ::testing::StartsWith;

TEST_F(RepairPlan, TheCataloguesRecommendationIsTheFirstStep) {
  for (const auto& [xid, action] :
       {std::pair{79, "reboot"}, {48, "reset-gpu"}, {119, "reset-gpu"}, {94, "restart-job"}})
    EXPECT_THAT(summary(plan(text_of(run_with_xid(xid)))),
                StartsWith(fmt::format("node02 {} planned", action)));
  EXPECT_EQ(plan(text_of(run_with_xid(48))).json.at("actions").at(0).at("command"),
            Json({"/bin/true", "node02", "0"}));
}

TEST_F(RepairPlan, ItReadsSweepsAttributionsAndEvents) {
  const Report run = run_with_xid(79);
  const rendering::SweepReport sweep{
      .run = run.run, .status = Status::Fail, .hosts = {{"node02", Status::Fail}}, .findings = run.findings};
  const std::string event =
      fmt::format(R"({{"event": "crash", "nodes": ["node02"], "attribution": {}}})", text_of(fallen_gpu()));
  for (const auto& evidence :
       {json_text(rendering::sweep_document(sweep)), text_of(fallen_gpu()),
        "\xEF\xBB\xBF" + event + "\r\n\r\n" + R"({"event": "completed", "nodes": []})"})
    EXPECT_THAT(summary(plan(evidence)), StartsWith("node02 reboot planned")) << evidence;
  EXPECT_THAT(summary(plan(event + "\n{cut")), HasSubstr("line 2 is not JSON"));
  EXPECT_THAT(summary(plan("{}")), HasSubstr("not the JSON of a run"));
}

TEST_F(RepairPlan, AResultFromBeforeFaultsHadCodesGetsTheSamePlan) {
  for (const Report& report : {run_with_xid(79), run_with_xid(48), run_with(FaultCode::crash),
                               cpu_run_with(FaultCode::wrong_data)}) {
    Json old = parse_json(text_of(report));
    for (const char* member : {"code", "part", "remedy"}) old["findings"][0].erase(member);
    const Json planned = first(plan(text_of(report)));
    EXPECT_EQ(planned["state"], "planned");
    EXPECT_EQ(first(plan(json_text(old))), planned);
  }
}

TEST_F(RepairPlan, NobodyIsAskedToApproveAnActionWithoutACommand) {
  std::ofstream(path("fault")) << text_of(fallen_gpu());
  EXPECT_THAT(summary(command({"--from", path("fault")})),
              StartsWith("node02 reboot blocked: the policy has no command for reboot"));
}

TEST_F(RepairPlan, WhatNeedsInspectionIsShownBesideWhatACommandCanCure) {
  Report report = run_with_xid(119);
  report.findings.push_back(run_with(FaultCode::thermal_slowdown).findings[0]);
  EXPECT_THAT(split(summary(plan(text_of(report))), '\n'),
              ElementsAre(StartsWith("node02 none blocked: no command cures this"),
                          StartsWith("node02 reset-gpu planned")));
}

TEST_F(RepairPlan, TheLastAttributionIsKeptUntilAnotherIsMade) {
  const auto attribute = [&](const char* line) {
    std::ofstream(path("kern.log")) << hours_ago(0) << " node02 kernel: " << line << "\n";
    mndiag_at(path(""), {"attribute", path("kern.log"), "--state-dir", path("")});
    return summary(command({"--from", "last-attribution", "--policy", policy_file("a")}));
  };
  EXPECT_THAT(attribute("all is well"), HasSubstr("no attribution has named a host"));
  EXPECT_THAT(attribute("NVRM: Xid (PCI:0000:06:00): 79, GPU has fallen off the bus."),
              StartsWith("node02 reboot needs-approval"));
  EXPECT_EQ(attribute("all is well"), "");
}

TEST_F(RepairPlan, WeakEvidenceIsNeverActedOn) {
  const auto changed = [](auto evidence, const auto& change) {
    change(evidence);
    return text_of(evidence);
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {changed(run_with_xid(79),
               [](Report& r) {
                 r.run.drills = {{DrillKind::crash, "node02"}};
               }),
       "a drill"},
      {changed(run_with_xid(79), [](Report& r) { r.set_failure({.stage = Stage::timeout}); }), "no verdict"},
      {changed(run_with_xid(79), [](Report& r) { r.run.ended = hours_ago(25); }), "stale"},
      {text_of(run_with(FaultCode::transfer_failed, Scope::link)), "only a suspect"},
      {text_of(run_with(FaultCode::socket_fallback)), "prerequisite"},
      {changed(fallen_gpu(),
               [](attribution::Attribution& a) { a.domain = attribution::FaultDomain::ambiguous; }),
       "ambiguous"},
      {changed(fallen_gpu(),
               [](attribution::Attribution& a) { a.domain = attribution::FaultDomain::unattributed; }),
       "unattributed"},
      {changed(fallen_gpu(),
               [](attribution::Attribution& a) { a.domain = attribution::FaultDomain::application; }),
       "application"},
      {changed(fallen_gpu(), [](attribution::Attribution& a) { a.sub_domain = "application"; }),
       "application"},
      {changed(fallen_gpu(), [](attribution::Attribution& a) { a.suspects = {"node02"}, a.nodes = {}; }),
       "no host is responsible"},
      {changed(fallen_gpu(), [](attribution::Attribution& a) { a.root_cause->service = "x; y"; }),
       "not a name"},
      {changed(fallen_gpu(), [](attribution::Attribution& a) { a.nodes = {"-v"}; }), "not a name"},
      {changed(fallen_gpu(), [](attribution::Attribution& a) { a.root_cause->detail = "injected"; }),
       "a drill"},
      {R"({"event": "straggler", "nodes": ["node02"], "attribution": null})", "only a suspect"}};
  for (const auto& [evidence, reason] : cases) {
    const Result result = plan(evidence);
    EXPECT_THAT(summary(result), AllOf(HasSubstr(" none blocked: "), HasSubstr(reason)));
    EXPECT_THAT(result.json.at("actions"), SizeIs(1));
  }
}

TEST_F(RepairPlan, ACpuRunSaysNothingAboutGpus) {
  const std::string gpus_only = "automatic = {gpu = true, xid = {79 = true}}";
  const Report report = cpu_run_with(FaultCode::wrong_data);
  EXPECT_THAT(summary(plan(text_of(run_with_xid(79)), gpus_only + "\ndiagnostic.backend = 'cpu'")),
              HasSubstr("blocked: the policy's diagnostic has the cpu back end"));
  EXPECT_THAT(summary(plan(text_of(report), gpus_only)),
              AllOf(HasSubstr("needs-approval"), HasSubstr("a host fault")));
}

TEST_F(RepairPlan, ThePolicyAllowsBySourceAndByXid) {
  const std::string policy = "automatic = {gpu = 'reset-gpu', xid = {79 = 'Reboot', 48 = false}}";
  EXPECT_THAT(summary(plan(text_of(run_with_xid(119)), policy)), HasSubstr("reset-gpu planned"));
  EXPECT_THAT(summary(plan(text_of(run_with_xid(79)), policy)), HasSubstr("reboot planned"));
  EXPECT_THAT(summary(plan(text_of(run_with_xid(48)), policy)), HasSubstr("reset-gpu needs-approval"));
  EXPECT_THAT(summary(plan(text_of(run_with_xid(151)), policy)), HasSubstr("reboot needs-approval"));
  EXPECT_THAT(summary(plan(text_of(run_with_xid(74)), policy)), HasSubstr("needs-approval"));

  // Only the latest proposal for a host stays open, until it is cancelled.
  const Json open = command({}).json.at("actions");
  ASSERT_THAT(open, SizeIs(1));
  EXPECT_THAT(summary(command({"--cancel", open[0].at("id")})), HasSubstr("blocked: cancelled by"));
  EXPECT_THAT(summary(command({"--approve", open[0].at("id")})), HasSubstr("blocked: cancelled by"));
  EXPECT_EQ(summary(command({})), "");
  EXPECT_THAT(summary(command({"--approve", "123"})), HasSubstr("there is no repair '123'"));
}

TEST_F(RepairPlan, AProposalLapsesOnceItsEvidenceIsStale) {
  const std::string id = plan(text_of(run_with_xid(79)), "").json.at("actions").at(0).at("id");
  remember(Remedy::reboot);
  EXPECT_THAT(summary(command({"--approve", id})), HasSubstr("reboot blocked: the evidence is stale"));
  EXPECT_EQ(summary(command({})), "");
}

TEST_F(RepairPlan, AGpuNumberFromAJobsLogIsNotReset) {
  attribution::Attribution attribution = fallen_gpu();
  attribution.root_cause->action = Remedy::reset_gpu;
  EXPECT_EQ(plan(text_of(attribution)).json.at("actions").at(0).at("gpus"), Json({"0000:3b:00.0"}));
  attribution.root_cause->device = "GPU 1";
  EXPECT_THAT(summary(plan(text_of(attribution))),
              AllOf(HasSubstr("reboot planned"), HasSubstr("does not name the gpu")));
}

TEST_F(RepairPlan, EvidenceWithoutADateNeedsAPerson) {
  attribution::Attribution undated = fallen_gpu();
  undated.root_cause->time.reset();
  for (const auto& evidence : {text_of(undated), event_of(undated)})
    EXPECT_THAT(summary(plan(evidence)), HasSubstr("needs-approval: the evidence's age is unknown"));
}

TEST_F(RepairPlan, ALaterLighterEventDoesNotEraseAFaultUnlessThatIsStale) {
  const std::string lighter = event_of(stopped_process()) +
                              event_of(sign_of("gpu-slowdown", Remedy::none, attribution::FaultDomain::gpu));
  const std::string policy = "automatic = {host = 'restart-job', xid = {79 = 'reboot'}}";
  attribution::Attribution fallen = fallen_gpu();
  EXPECT_THAT(summary(plan(event_of(fallen) + lighter, policy)), "node02 reboot planned: Xid 79");
  fallen.root_cause->time = hours_ago(25);
  EXPECT_THAT(summary(plan(event_of(fallen) + lighter, policy)),
              "node02 restart-job planned: stopped-process");
}

TEST_F(RepairPlan, AProposalTakesInLaterFaultsAndStillNeedsItsApproval) {
  const std::string policy = "automatic = {gpu = true, xid = {48 = false}}";
  const Json proposed = first(plan(text_of(run_with_xid(48)), policy));
  EXPECT_EQ(first(plan(event_of(stopped_process()), policy)), proposed);
  EXPECT_EQ(command({}).json.at("actions"), Json::array({proposed}));

  Report other_gpu = run_with_xid(119);
  other_gpu.findings[0].devices = {"node02=1"};
  plan(text_of(other_gpu), policy);
  EXPECT_EQ(first(command({})).at("id"), proposed.at("id"));
  EXPECT_EQ(first(command({})).at("command"), Json({"/bin/true", "node02", "0,1"}));
  EXPECT_THAT(summary(plan(text_of(fallen_gpu()), policy)),
              HasSubstr("reboot needs-approval: no policy allows reset-gpu by itself for Xid 48"));

  command({"--cancel", first(command({})).at("id")});
  EXPECT_THAT(summary(plan(text_of(other_gpu), policy)), HasSubstr("blocked: cancelled by"));
}

TEST_F(RepairPlan, AFaultFromBeforeALighterRepairIsLeftToAPerson) {
  const Report before = run_with_xid(79);
  remember(Remedy::restart_job);
  EXPECT_THAT(summary(plan(text_of(before))),
              HasSubstr("reboot needs-approval: the fault is from before the end"));
}

TEST_F(RepairPlan, AHostThatAwaitsReplacementIsNotResumedForAnotherFault) {
  remember(Remedy::replace);
  EXPECT_THAT(summary(plan(a_minute_later(cpu_run_with(FaultCode::crash)))),
              HasSubstr("restart-job needs-approval: the host was already handed over"));
}

TEST_F(RepairPlan, AnApprovalRunsTheCommandThatWasShownLast) {
  std::ofstream(path("fault")) << text_of(fallen_gpu());
  const std::string id = first(command({"--from", path("fault")})).at("id");
  for (const char* name : {"a", "b"})
    EXPECT_EQ(first(command({"--from", path("fault"), "--policy", policy_file(name)})).at("id"), id);
  const Result approved = command({"--approve", id});
  EXPECT_TRUE(std::filesystem::exists(path("b"))) << approved;
  EXPECT_FALSE(std::filesystem::exists(path("a")));
}

TEST_F(RepairPlan, APolicyThatWasOnlyTriedAllowsNothingByItself) {
  std::ofstream(path("fault")) << text_of(fallen_gpu());
  const std::string id = first(command({"--from", path("fault"), "--policy", policy_file("a")})).at("id");
  const Arguments trial{"--from", path("fault"), "--policy", policy_file("b", "automatic.gpu = 'reboot'")};
  EXPECT_THAT(summary(command(trial)), HasSubstr("reboot planned"));
  EXPECT_THAT(summary(command({"--apply"})), HasSubstr("reboot needs-approval"));
  command(trial);
  const Result approved = command({"--approve", id});
  EXPECT_TRUE(std::filesystem::exists(path("b"))) << approved;
  EXPECT_FALSE(std::filesystem::exists(path("a")));
}

TEST_F(RepairPlan, ASweepsFindingIsAsOldAsTheRunThatMadeIt) {
  const Report run = run_with_xid(119);
  rendering::SweepReport sweep{
      .run = run.run, .status = Status::Fail, .hosts = {{"node02", Status::Fail}}, .findings = run.findings};
  sweep.run.started = hours_ago(2);
  sweep.run.ended = utc_text(std::chrono::system_clock::now() + std::chrono::minutes(9));
  remember(Remedy::reset_gpu);
  const auto planned = [&] { return summary(plan(json_text(rendering::sweep_document(sweep)))); };
  EXPECT_THAT(planned(), HasSubstr("none blocked: the evidence is stale"));
  sweep.runs = {{.hosts = {"node02"}, .ended = hours_ago(1)},
                {.hosts = {"node01"}, .ended = sweep.run.ended}};
  EXPECT_THAT(planned(), HasSubstr("none blocked: the evidence is stale"));
  sweep.runs.push_back({.hosts = {"node02"}, .ended = sweep.run.ended});
  EXPECT_THAT(planned(), HasSubstr("it has returned"));
}

TEST_F(RepairPlan, ARepairThatCouldNotBeProvedIsNotBegun) {
  EXPECT_THAT(summary(plan(text_of(run_with_xid(74)))), HasSubstr("blocked: to test a fabric's repair"));
  EXPECT_THAT(summary(plan(text_of(run_with(FaultCode::slow_compute)))),
              HasSubstr("blocked: to test a slow part's repair"));
}

TEST_F(RepairPlan, AFaultThatReturnsEscalatesAfterTheCoolDown) {
  const Report before = run_with_xid(119);
  remember(Remedy::reset_gpu);
  EXPECT_THAT(summary(plan(text_of(before))), HasSubstr("none blocked: the evidence is stale"));
  EXPECT_THAT(summary(plan(a_minute_later(run_with_xid(119)))), HasSubstr("reboot blocked: the cool-down"));
  const std::string eager = "automatic.gpu = true\nlimits.cool_down = 0";
  EXPECT_THAT(summary(plan(a_minute_later(run_with_xid(119)), eager)), HasSubstr("reboot planned"));
  EXPECT_THAT(summary(plan(a_minute_later(run_with_xid(119)), eager + "\nlimits.memory = 0")),
              HasSubstr("reset-gpu planned"));
  remember(Remedy::reboot);
  EXPECT_THAT(summary(plan(a_minute_later(run_with_xid(119)), eager)), HasSubstr("replace planned"));
}

TEST_F(RepairPlan, TheBreakerLimitsTheShareOfTheFleet) {
  const std::string actions =
      summary(plan(text_of(cpu_run_with(FaultCode::wrong_data, {"node01", "node02", "node03"})),
                   "automatic.host = true\nlimits.max_fleet_percent = 50"));
  EXPECT_THAT(split(actions, '\n'),
              ElementsAre(StartsWith("node01 reboot planned"), StartsWith("node02 reboot planned"),
                          StartsWith("node03 reboot blocked: the breaker allows 2 of 4 hosts")));
}

TEST_F(RepairPlan, AMistakeInThePolicyIsNamedWithItsLine) {
  for (const auto& [mistake, message] : {std::pair{"limits.cooldown = 5", "'cooldown' is unknown"},
                                         {"limits.cool_down = '5 moons'", "must be a time"},
                                         {"automatic.gpu = 'yes'", "must be true, false"},
                                         {"automatic.xid.x = true", "an Xid's number"},
                                         {"format_version = 2", "must be 1"},
                                         {"limits = [", "line "}}) {
    const Result result = plan(text_of(run_with_xid(79)), mistake);
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.failure(), AllOf(HasSubstr("line "), HasSubstr(message)));
  }
  EXPECT_THROW(repair::parse_repair_policy("actions.reboot.command = 'x {hots}'", "p"), CannotProceed);
}

TEST(RepairPolicyFile, TheExampleIsValid) {
  const repair::RepairPolicy policy =
      repair::read_repair_policy(MNDIAG_SOURCE_DIR "/docs/repair-policy.toml");
  EXPECT_TRUE(policy.allows(Remedy::reboot, {repair::FaultSource::gpu, 79}));
  EXPECT_FALSE(policy.allows(Remedy::replace, {repair::FaultSource::gpu, 79}));
  EXPECT_EQ(policy.commands.at(Remedy::reboot).settle, 300);
}

TEST(RepairVerification, APassWithoutTheFaultyGpuIsAFailureAndASuspicionIsNeither) {
  using enum repair::Verification::Outcome;
  const repair::HostFault fault = repair::read_repair_evidence(text_of(fallen_gpu()), "").faults.at(0);
  Report report{.status = Status::Pass,
                .hosts = {{.name = "node02",
                           .status = Status::Pass,
                           .devices = {{.info = {.pci_bus_id = "00000000:1A:00.0"}}}}}};
  EXPECT_EQ(repair::judge_verification(report, fault).outcome, failed);
  report.hosts[0].devices.push_back({.info = {.id = 1, .pci_bus_id = "00000000:3B:00.0"}});
  EXPECT_EQ(repair::judge_verification(report, fault).outcome, passed);
  report.status = report.hosts[0].status = Status::Skip;
  EXPECT_EQ(repair::judge_verification(report, fault).outcome, untested);
  report.set_failure({.stage = Stage::inventory});
  EXPECT_EQ(repair::judge_verification(report, fault).outcome, untested);
  report.set_failure(failure_from({{Stage::inventory, "node02", "GPU 1 cannot be reached"}}));
  report.hosts[0].devices[1].info = {.id = 1, .unreadable = "Insufficient Permissions (NVML error 4)"};
  EXPECT_EQ(repair::judge_verification(report, fault).outcome, untested);
  report.hosts[0].devices[1].info.fault = DriverFault::lost;
  EXPECT_EQ(repair::judge_verification(report, fault).outcome, failed);
}

TEST(RepairVerification, FewerGpusThanExpectedAreAFailureOnceTheHostHasHadItsTime) {
  using enum repair::Verification::Outcome;
  const repair::HostFault fault{.host = "node02", .kinds = {{repair::FaultSource::gpu}}};
  Report report{.hosts = {{.name = "node02", .devices = std::vector<DeviceReport>(7)}}};
  report.set_failure(failure_from({{Stage::inventory, "node02", "has 7 GPUs, where 8 are expected"}}));
  const repair::Verification short_of_one =
      repair::judge_verification(report, fault, {.devices_per_host = 8});
  EXPECT_EQ(short_of_one.outcome, failed);
  EXPECT_TRUE(short_of_one.may_be_starting);
  EXPECT_EQ(repair::judge_verification(report, fault, {.devices_per_host = 4}).outcome, untested);
  report.hosts[0].devices.clear();
  EXPECT_EQ(repair::judge_verification(report, fault, {.devices_per_host = 8}).outcome, driver_is_gone);
}

TEST(RepairVerification, APortMustBeUpAndAFaultThatNeedsAPersonEndsTheLadder) {
  using enum repair::Verification::Outcome;
  const repair::HostFault fault{.host = "node02",
                                .kinds = {{repair::FaultSource::fabric, {}, FaultCode::port_down}},
                                .ports = {"mlx5_1:1"}};
  Report report{
      .status = Status::Pass,
      .hosts = {{.name = "node02", .status = Status::Pass, .devices = {{}}, .active_ports = {"mlx5_0:1"}}}};
  EXPECT_EQ(repair::judge_verification(report, fault).outcome, failed);
  report.hosts[0].active_ports.emplace_back("mlx5_1:1");
  EXPECT_EQ(repair::judge_verification(report, fault).outcome, passed);
  report.enter(run_with(FaultCode::power_brake).findings[0]);
  EXPECT_EQ(repair::judge_verification(report, fault).outcome, needs_a_person);
  report.enter(run_with(FaultCode::wrong_data).findings[0]);
  EXPECT_EQ(repair::judge_verification(report, fault).outcome, failed);
}

TEST(RepairVerification, LinksAreHeldToTheCountThatConvictedThem) {
  const repair::HostFault fault{.host = "node02", .gpus = {"0"}, .nvlinks_expected = 12};
  Report report{.status = Status::Pass,
                .hosts = {{.name = "node02", .devices = {{.info = {.active_nvlinks = 11}}}}}};
  EXPECT_EQ(repair::judge_verification(report, fault).outcome, repair::Verification::Outcome::failed);
  report.hosts[0].devices[0].info.active_nvlinks = 12;
  EXPECT_EQ(repair::judge_verification(report, fault).outcome, repair::Verification::Outcome::passed);
}

TEST(RepairVerification, ABandwidthProvesNothingAboutSlowCompute) {
  const repair::HostFault fault{.kinds = {{repair::FaultSource::gpu, {}, FaultCode::slow_compute}},
                                .is_slowness = true};
  EXPECT_THAT(repair::flaw_in_verification(fault, {}, {.has_min_bandwidth = true}), HasSubstr("slow part"));
  EXPECT_EQ(repair::flaw_in_verification(fault, {}, {.has_baseline = true}), "");
}

TEST(HostsUse, WhatTheDriverCannotShowIsNotIdle) {
  const auto seen = [](const Inventory& inventory) -> std::string {
    const repair::HostUse use = repair::use_in(inventory, {"exporter"});
    return use.is_busy ? "busy" : use.hidden_by.empty() ? "idle" : "hidden";
  };
  EXPECT_EQ(seen({.devices = {{.mig = true, .processes = {{1, "train.py"}}}}}), "busy");
  EXPECT_EQ(seen({.devices = {{.processes = {{1, "exporter"}}},
                              {.unreadable = "lost", .fault = DriverFault::lost}}}),
            "idle");
  EXPECT_EQ(seen({.devices = {{.unreadable = "(NVML error 4)"}}}), "hidden");
  EXPECT_EQ(seen({.driver_error = "mismatch", .driver_fault = DriverFault::version_mismatch}), "hidden");
  EXPECT_EQ(seen({.driver_error = "not loaded", .driver_fault = DriverFault::absent}), "idle");
}

}  // namespace
}  // namespace mndiag::test
