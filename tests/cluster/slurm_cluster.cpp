#include "tests/cluster/slurm_cluster.hpp"

#include <fmt/format.h>

#include <thread>

#include "results/model/text.hpp"

namespace mndiag::test {
namespace {

// Each look starts several processes, so it looks less often than eventually() would.
void await_state(const std::string& what, const std::string& state,
                 const std::function<std::string()>& look) {
  eventually(fmt::format("{} is {}", what, state), [&] {
    if (look().starts_with(state)) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    return false;
  });
}

}  // namespace

void OnSlurm::TearDown() {
  if (started_ && HasFailure()) std::cout << on("head", "tail -n 25 /mnt/state/log/*slurm*") << "\n";
  if (started_) {
    EXPECT_NO_THROW(slurm_script({"down"}));
  }
  OnCluster::TearDown();
}

void OnSlurm::start_slurm(int nodes, const Arguments& settings) {
  if (!std::filesystem::exists(state())) start_hosts(nodes);
  slurm_script(with({"up"}, settings));
  started_ = true;
}

void OnSlurm::slurm_script(const Arguments& arguments) {
  os::Command command{.arguments = with({MNDIAG_SOURCE_DIR "/tests/cluster/slurm.sh"}, arguments)};
  command.environment["LAB_DIR"] = state();
  const os::Captured captured = os::run_and_capture(command, std::chrono::minutes(2));
  if (!captured.status || !captured.status->success())
    throw std::runtime_error("slurm.sh failed: " + captured.output);
}

std::string OnSlurm::as_user(const Arguments& command) {
  const Result result = start(command).finish();
  if (result.status != 0)
    throw std::runtime_error(fmt::format("{} failed: {}{}", shell_command(command), result.out, result.err));
  return std::string(trim(result.out));
}

std::string OnSlurm::submit(const std::string& script, const Arguments& options) {
  return as_user(with({"sbatch", "--parsable", "--wrap", script}, options));
}

std::string OnSlurm::job_state(const std::string& job) {
  return on("head", "squeue -h -t all -o '%T %N' -j " + job);
}

std::string OnSlurm::node_state(const std::string& node) {
  return on("head", fmt::format("sinfo -h -o '%T %E' -n {} | sed 's/ none$//'", node));
}

void OnSlurm::await_job(const std::string& job, const std::string& state) {
  await_state("job " + job, state, [&] { return job_state(job); });
}

void OnSlurm::await_node(const std::string& node, const std::string& state) {
  await_state(node, state, [&] { return node_state(node); });
}

}  // namespace mndiag::test
