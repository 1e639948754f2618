#include <fmt/format.h>
#include <gmock/gmock.h>

#include "results/verdicts/judge.hpp"
#include "workloads/catalogue/nvidia_parameters.hpp"
#include "workloads/catalogue/parameters.hpp"
#include "workloads/nvidia/log_sieve.hpp"

namespace mndiag {
namespace {

// Two hosts with GPUs 4 and 6, on which each rank reports, prints its `output` a byte at a time, and ends as
// told. Gives a letter for each device: Pass, Fail, Skip, or ? for a suspect.
std::string verdicts_on(const std::map<int, std::string>& output,
                        const std::map<int, record::ProgramEnded>& bad_ends = {}) {
  Plan plan{.cases_per_device = 1, .program = "/mnubergemm"};
  plan.hosts = {{"10.0.0.1", {.hostname = "a.example", .devices = {{.id = 4}, {.id = 6}}}},
                {"alias", {.hostname = "b", .devices = {{.id = 4}, {.id = 6}}}}};
  std::vector<Record> records;
  for (int rank = 0; rank < 4; ++rank) {
    workload::LogSieve sieve;
    const std::string text =
        fmt::format("MNUB [I] G: {} {} L: {}  INFO\n{}\n", rank, rank < 2 ? "a" : "b.example", rank % 2,
                    output.contains(rank) ? output.at(rank) : "");
    for (const char byte : text) {
      for (auto& message : sieve.sift({&byte, 1}))
        records.push_back({.rank = rank, .observed = record::Logged{message}});
    }
    records.push_back(
        {.rank = rank,
         .observed = bad_ends.contains(rank) ? Observation(bad_ends.at(rank)) : record::Completed{1, 1}});
  }
  std::string letters;
  for (const auto& host : verdicts::judge(plan, records).hosts) {
    for (const auto& device : host.devices) letters += device.suspect ? '?' : name_of(*device.status).front();
  }
  return letters;
}

TEST(NvidiaLog, MessagesAreFoundHoweverTheyAreDressed) {
  const auto messages = split_mnub_messages(
      "[1,0]<stdout>:[2026-01-31 02:00:00.123] MNUB [\x1b[32mI\x1b[m] G: 1 a L: 1  ok [3][2026-01-31 "
      "02:00:00.124] MNUB [\x1b[31;1mE\x1b[0m] G: 4 host3 L: 0  T:N CUDA Error : x\r");
  ASSERT_THAT(messages, ::testing::ElementsAre("MNUB [I] G: 1 a L: 1  ok [3]",
                                               "MNUB [E] G: 4 host3 L: 0  T:N CUDA Error : x"));
  const MnubMessage error = parse_mnub_message(messages[1]);
  EXPECT_EQ(std::tie(error.is_error, error.rank, error.host, error.position, error.text),
            std::tuple(true, 4, "host3", 0, "CUDA Error : x"));
  for (const char* cut :
       {"MNUB [E", "MNUB [E] G:", "MNUB [E] G: 99999999999 a L: 0", "MNUB [E] G: -1 a L: 0"}) {
    EXPECT_TRUE(parse_mnub_message(cut).is_error) << cut;
    EXPECT_FALSE(parse_mnub_message(cut).rank) << cut;
  }
}

TEST(NvidiaLog, AnErrorBelongsToTheDeviceThatItNames) {
  EXPECT_EQ(verdicts_on({}), "PPPP");
  EXPECT_EQ(verdicts_on({{0, "MNUB [E] G: 1 b L: 1 T:N broken"}}), "PPPF");
  EXPECT_EQ(verdicts_on({{0, "MNUB [E] G: 2 CUDART error"}}), "PPFP");
  EXPECT_EQ(verdicts_on({{1, "MNUB [I] G: 1 a L: 1 returning QUAL_FAIL"}}), "PFPP");
  EXPECT_EQ(verdicts_on({{1, "MNUB [E] G: 1 renamed L: 1 T:G broken"}}), "PFPP");
  EXPECT_EQ(verdicts_on({{1, "MNUB [E] G: 1 a L: 2 T:G broken"}}), "P?PP");
  EXPECT_EQ(verdicts_on({{1, "MNUB [E] G: 9 stranger L: 0 T:G broken"}}), "P?PP");
}

TEST(NvidiaLog, WhatFollowsFromAPeersFailureIsNotBlamed) {
  const std::string victim =
      "MNUB [E] G: 0 a L: 0  T:N NCCL Error : remote process exited or there was a network error";
  EXPECT_EQ(verdicts_on({{0, victim}}, {{0, {.code = 1}}}), "?PPP");
  EXPECT_EQ(verdicts_on({{0, victim}, {3, "MNUB [E] G: 3 b L: 1  T:G ECC"}}, {{1, {.code = 1}}}), "SSPF");
  EXPECT_EQ(verdicts_on({{0, "MNUB [E] G: 0 a L: 0  T:N CUDA Error"}}, {{2, {.signal = 9}}}), "SPFP");
  EXPECT_EQ(verdicts_on({}, {{1, {.code = 1}}, {2, {.code = 1}}}), "P??P");
  std::map<int, std::string> everywhere;
  for (int rank = 0; rank < 4; ++rank) everywhere[rank] = fmt::format("MNUB [E] G: {} bad size", rank);
  EXPECT_EQ(verdicts_on(everywhere), "????");
}

TEST(NvidiaLog, AFloodIsBoundedAndHidesNoError) {
  workload::LogSieve sieve;
  std::vector<std::string> kept;
  const auto feed = [&](const std::string& text) {
    std::ranges::copy(sieve.sift(text), std::back_inserter(kept));
  };
  for (int i = 0; i < 5000; ++i) feed("MNUB [E] G: 0 a L: 0  again and again");
  feed(std::string(200'000, 'x') + "MN");
  feed("UB [E] G: 1 a L: 1  at last\n");
  EXPECT_THAT(kept, ::testing::SizeIs(6));
  EXPECT_THAT(kept.back(), ::testing::EndsWith("at last"));
}

TEST(NvidiaParameters, UnknownNamesAreOnlyForNvidiasProgram) {
  const auto& workload = catalogue::find_workload("mnubergemm");
  EXPECT_THROW(catalogue::resolve_parameters(workload, {"new_option=1"}), CannotProceed);
  EXPECT_THROW(catalogue::resolve_parameters(workload, {"two words=1"}, true), CannotProceed);
  const auto resolved = catalogue::resolve_parameters(workload, {"new_option=1"}, true);
  const auto command = catalogue::nvidia_command(
      catalogue::parameters_for_nvidia_program(resolved.values, resolved.tuning, "/p"), 2);
  EXPECT_THAT(command, ::testing::Contains("--new_option"));
  EXPECT_THAT(command, ::testing::Not(::testing::Contains("snake")));
  EXPECT_FALSE(catalogue::asks_for_own_mnubergemm(resolved.values));
  EXPECT_TRUE(catalogue::asks_for_own_mnubergemm(
      catalogue::resolve_parameters(workload, {"activities=gemm"}).values));
}

}  // namespace
}  // namespace mndiag
