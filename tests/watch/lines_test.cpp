#include <gmock/gmock.h>

#include "results/watch/backlog.hpp"
#include "results/watch/line_origin.hpp"
#include "tests/results/seeded.hpp"
#include "tests/results/usage_error.hpp"

namespace mndiag {
namespace {

watch::ProgressLine read_plain(std::string_view line) {
  return watch::StepReader().read(watch::plain_line(line));
}

TEST(StepLines, TheUsualFrameworksAreUnderstoodBehindAnyPrefix) {
  const std::vector<std::pair<std::string, int>> lines{
      {" [2026-01-31 02:00:00] iteration      120/    5000 | consumed samples: 30720 | elapsed time per "
       "iteration (ms): "
       "1043.2 | global batch size:   256 | lm loss: 6.9E+00 | number of skipped iterations:   0 |",
       120},
      {"Training epoch 0, iteration 41/999 | lr: 1e-05 | global_batch_size: 8 | global_step: 41 | "
       "reduced_train_loss: 9.1",
       41},
      {"Epoch 3:  12%|█▏        | 37/300 [00:37<04:23,  1.00it/s, v_num=0, val_loss=0.4]", 37},
      {"Epoch 0/9  ━━━━━━━━━━━━━━━ 18/100 0:00:18 • 0:01:22 1.00it/s", 18},
      {" 25%|██▌       | 250/1000 [04:10<12:30,  1.00s/it]", 250},
      {"77it [01:17,  1.00s/it]", 77},
      {"[2026-01-31 02:00:00,123] [INFO] [logging.py:96:log_dist] [Rank 0] step=60, skipped=0, lr=[0.0001]",
       60},
      {"[timer.py:260:stop] epoch=0/micro_step=240/global_step=60, RunningAvgSamplesPerSec=12.1", 60},
      {"[titan] 2026-01-31 02:00:00,123 - root - INFO - \x1b[31mstep:  9  \x1b[32mloss:  8.1  "
       "\x1b[33mmemory: 7GiB(9%)",
       9},
      {"iter 15: loss 3.1, time 1002.11ms, mfu 31.2%", 15},
      {"Epoch: [2][ 310/5005]\tTime  0.3 ( 0.3)\tLoss 2.1", 310},
      {"Epoch [1/10], Step [200/600], Loss: 0.21", 200},
      {R"({"step": 12, "loss": 1.5, "eval_loss": 2})", 12},
      {R"(:::MLLOG {"key": "tracked_stats", "value": {"train_step_time": 0.1}, "metadata": {"step_num": 600}})",
       600},
      {R"(:::MLLOG {"key": "block_stop", "metadata": {"file": "/app/eval.py", "samples_count": 4096}})",
       4096},
      {"step 7", 7},
      {"Step 1,200 of 9,000 done.", 1200},
      {"Finished iteration #33.", 33},
      {"epoch 4 loss 0.3", 4}};
  for (const std::string prefix : {"", " 12: ", "[rank3]:", "[1,5]<stdout>:", "node07: ", "3: [default1]:"}) {
    for (const auto& [line, step] : lines) {
      EXPECT_EQ(read_plain(prefix + line).kind, watch::LineKind::step) << prefix << line;
      EXPECT_EQ(read_plain(prefix + line).number, step) << prefix << line;
    }
  }
  EXPECT_EQ(read_plain("{'loss': 0.52, 'learning_rate': 4e-05, 'epoch': 0.12}").kind, watch::LineKind::step);
}

TEST(StepLines, OtherNumbersAreNoSteps) {
  for (const char* line :
       {"slurmstepd: error: *** STEP 12.0 ON node1 CANCELLED AT 2026-06-10T23:49:50 ***", "max_steps: 1000",
        "average time per step 31 ms", "| ms/batch 12 |", "global batch size: 32", "timestep 5x",
        "srun: Job step aborted: Waiting up to 32 seconds", "NCCL INFO Channel 00/24 : 0 1 2 3"}) {
    EXPECT_EQ(read_plain(line).kind, watch::LineKind::other) << line;
  }
}

TEST(StepLines, PausesAndTheEndAreToldApartFromSteps) {
  const std::vector<std::pair<const char*, watch::LineKind>> lines{
      {"saving checkpoint at iteration     100 to /ckpt in torch_dist format", watch::LineKind::checkpoint},
      {"step 20: checkpoint", watch::LineKind::checkpoint},
      {"step 20 loss 1.2, saving the model", watch::LineKind::checkpoint},
      {"Evaluating iter 3/10", watch::LineKind::evaluation},
      {" validation loss at iteration 100 | lm loss value: 7.1", watch::LineKind::evaluation},
      {"Validation DataLoader 0:  50%|█████     | 5/10 [00:01<00:01]", watch::LineKind::evaluation},
      {"Map (num_proc=8):  10%|█         | 100/1000 [00:01<00:09]", watch::LineKind::preparation},
      {"step 20: train loss 1.2, val loss 1.4", watch::LineKind::step},
      {"step 3 wrote /scratch/checkpoints/metrics.json", watch::LineKind::step},
      {"[after training is done] datetime: 2026-01-31 02:00:00", watch::LineKind::finish},
      {"`Trainer.fit` stopped: `max_steps=100` reached.", watch::LineKind::finish},
      {"0: Training completed in 12 s", watch::LineKind::finish},
      {"training finished for this shard", watch::LineKind::other},
      {R"(:::MLLOG {"key": "eval_start", "metadata": {"step": 9}})", watch::LineKind::evaluation},
      {R"(:::MLLOG {"key": "run_stop", "metadata": {"step": 9, "status": "success"}})",
       watch::LineKind::finish},
      {R"(:::MLLOG {"key": "opt_warmup_step", "value": 9, "metadata": {"step": 0}})", watch::LineKind::other},
      {"upload job finished", watch::LineKind::other}};
  for (const auto& [line, kind] : lines) EXPECT_EQ(read_plain(line).kind, kind) << line;
}

TEST(StepLines, ARanksOwnWorkIsPreferredToItsWaiting) {
  EXPECT_EQ(read_plain("step 1 step_time=2.0 compute_time=0.5").seconds, 0.5);
  EXPECT_EQ(read_plain("iteration 1/9 | elapsed time per iteration (ms): 1500.0 |").seconds, 1500);
  EXPECT_EQ(read_plain("iter 1: loss 3.1, time 250ms").seconds, 0.25);
  EXPECT_EQ(read_plain("rank 2 step 4 took 1.5s").seconds, 1.5);
  EXPECT_EQ(read_plain("step 1 wait time: 0.9 data_time=0.1").seconds, std::nullopt);
  EXPECT_EQ(read_plain("step 1 time 12:00:01").seconds, std::nullopt);
}

TEST(StepLines, TheUsersPatternReplacesTheUsualOnes) {
  EXPECT_EQ(watch::StepReader(R"(tick (\d+))").read("tick 12 of the evaluation").number, 12);
  EXPECT_EQ(watch::StepReader("tick").read("tick").kind, watch::LineKind::step);
  EXPECT_EQ(watch::StepReader("tick").read("step 5").kind, watch::LineKind::other);
  EXPECT_EQ(watch::StepReader("tick").read("saving checkpoint").kind, watch::LineKind::checkpoint);
  EXPECT_THAT(usage_error_of([] { watch::StepReader("(a"); }), testing::HasSubstr("--progress"));
}

TEST(StepLines, AnyBytesAreReadWithoutHarm) {
  expect_property([](const std::string& before, const std::string& after) {
    const std::string line = watch::plain_line(before + " step " + after);
    RC_ASSERT(watch::StepReader().read(line).number.value_or(0) >= 0);
    RC_ASSERT(watch::OriginReader().read("log", line).rank.value_or(0) >= 0);
  });
}

TEST(LineOrigins, RankAndHostComeFromPrefixesFieldsAndFileNames) {
  const auto origin = [](const std::string& line, const std::string& log = "job.out") {
    const watch::LineOrigin found = watch::OriginReader().read(log, line);
    return std::pair(found.rank.value_or(-1), found.host);
  };
  using Origin = std::pair<int, std::string>;
  EXPECT_EQ(origin(" 12: step 1"), Origin(12, ""));
  EXPECT_EQ(origin("[1,5]<stdout>:step 1"), Origin(5, ""));
  EXPECT_EQ(origin("1: [rank9]: step 1"), Origin(9, ""));
  EXPECT_EQ(origin("1: [default3]:step 1"), Origin(-1, ""));
  EXPECT_EQ(origin("gpu-a07: rank 4 step 1"), Origin(4, "gpu-a07"));
  EXPECT_EQ(origin("step 1 local_rank=1 rank=9 host=dgx3"), Origin(9, "dgx3"));
  EXPECT_EQ(origin("rank 2 on node03: step 1"), Origin(2, "node03"));
  EXPECT_EQ(origin("I0131 02:00:00 step 1", "logs/rank_6.log"), Origin(6, ""));
  EXPECT_EQ(watch::OriginReader({"a", "b"}).read("logs/b.out", "run7: step 1").host, "b");
}

TEST(Backlog, LinesAreDatedByTheirStampsAcrossMidnightOrElseSpreadEvenly) {
  const auto ages = [](const std::string& text) {
    const watch::LogText backlog{"log", text, 100.0};
    std::vector<double> values;
    for (const auto& line : watch::dated_lines(backlog, watch::StepReader())) values.push_back(line.age);
    return values;
  };
  EXPECT_THAT(
      ages("2026-01-31 23:59:58 step 1\n2026-01-31 23:59:59,5 step 2\nnoise\n2026-02-01 00:00:30 step 3\n"),
      testing::ElementsAre(32, 30.5, 30.5, 0));
  EXPECT_THAT(ages("0: step 1\n1: step 1\n0: step 2\n0: step 3 eta 01:00:00\n"),
              testing::ElementsAre(100, 100, 50, 0));
}

}  // namespace
}  // namespace mndiag
