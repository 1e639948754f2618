#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <functional>

#include "orchestrator/system/machine.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "results/model/json.hpp"
#include "results/model/vocabulary.hpp"

namespace mndiag::test {

using Arguments = std::vector<std::string>;

// The build tree and the shared state folder, as the hosts see them.
inline const std::string build_on_hosts = "/mnt/build";
inline const std::string state_on_hosts = "/mnt/state";

// The program, as this machine sees it.
inline const std::string built_mndiag = MNDIAG_BUILD_DIR "/bin/mndiag";

// The mpirun that the tests use, which MNDIAG_TEST_MPIRUN can choose, and the file of its daemon.
std::filesystem::path mpirun_under_test();
std::string daemon_under_test();
// Match their command lines.
inline const std::string mpirun_pattern = "^[^ ]*(mpi|prte)run ";
inline const std::string daemon_pattern = "^[^ ]*[op]rted ";

// Throws if it does not come true within two minutes.
void eventually(const std::string& what, const std::function<bool()>& condition);

struct Result {
  int status = -1;
  std::string out;
  std::string err;
  Json json;  // Null unless the output is a document.

  // "host=id" for each device with that status.
  [[nodiscard]] std::vector<std::string> devices(std::string_view with_status) const;
  [[nodiscard]] std::vector<std::string> suspects() const;
  // "kind scope devices", such as "crash device node02=1", for each finding of that severity.
  [[nodiscard]] std::vector<std::string> findings(std::string_view severity = "error") const;
  // "code places", such as "gpu-lost node02=1" or "unreachable node03", in the same way.
  [[nodiscard]] std::vector<std::string> codes(std::string_view severity = "error") const;
  [[nodiscard]] std::vector<Json> measurements(std::string_view testcase) const;
  [[nodiscard]] std::string failure() const;
};
std::ostream& operator<<(std::ostream& stream, const Result& result);

// A command on the head.
class Running {
 public:
  Running(os::Command command, const std::filesystem::path& files);
  [[nodiscard]] bool has_ended() { return process_->status().has_value(); }
  Result finish();

 private:
  std::filesystem::path files_;
  std::unique_ptr<os::Subprocess> process_;
};

// A fixture with real sshd on hosts that are namespaces; see cluster.sh. Each test has a cluster of its own,
// and fails if it leaves a process, a reservation or a temporary file, or if a result breaks the schema.
class OnCluster : public ::testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  void start_hosts(int count);

  // As labuser. The arguments may start with NAME=VALUE.
  Running start(const Arguments& arguments, const std::string& user = "labuser");
  Running start_mndiag(const Arguments& arguments, const Arguments& variables = {});
  Result mndiag(const Arguments& arguments, const Arguments& variables = {});
  Result finish(Running& running);

  // As root. Returns the output, and throws if the command fails.
  std::string on(const std::string& host, const std::string& shell_command);
  void cluster_command(const Arguments& arguments);

  // Returns once that many ranks of the newest run have warmed up.
  void await_load(int ranks);
  // Their ids within the host.
  std::string pid_of_rank(int rank);
  std::string pid_of(const std::string& host, const std::string& command_line_pattern, bool newest = false);

  // What is still there of any run.
  std::string leftovers();

  [[nodiscard]] std::filesystem::path state() const { return scratch_.path() / "lab"; }
  [[nodiscard]] std::filesystem::path home() const { return state() / "home/labuser"; }
  [[nodiscard]] std::filesystem::path newest_run() const;
  static void write(const std::filesystem::path& path, const std::string& text);

  Arguments default_variables;

 private:
  [[nodiscard]] os::Command cluster_script(const Arguments& arguments) const;

  os::ScratchFolder scratch_;
  std::vector<std::string> hosts_;
  std::vector<std::string> documents_;
  int commands_ = 0;
};

// Runs mndiag on this machine, without a cluster, with `home` as its home and nothing else in its
// environment.
Result mndiag_at(const std::filesystem::path& home, const Arguments& arguments);

// `more` after `first`.
Arguments with(Arguments first, const Arguments& more);

}  // namespace mndiag::test
