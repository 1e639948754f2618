#pragma once

#include "results/model/text.hpp"
#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {

inline constexpr int stall_seconds = 4;

// scripts/fault-matrix sets it, for every cell and for the limit on time.
inline bool whole_matrix() { return !os::environment_variable("MNDIAG_WHOLE_FAULT_MATRIX").empty(); }

inline std::string identifier(std::string_view text) {
  const auto parts = words(text, " -");
  return join({parts.begin(), parts.end()}, "_");
}

// Hosts on which a run can be held at a stage; see preloaded/gates.cpp.
class GatedCluster : public OnCluster {
 protected:
  void start_gated_hosts(int count) {
    start_hosts(count);
    create_directory(state() / "gates");
    permissions(state() / "gates", std::filesystem::perms::all);
    write(home() / ".ssh/environment", "LD_PRELOAD=" + build_on_hosts + "/tests/faults/libgates.so\n");
  }

  // As "node01.launch".
  void close_gate(const std::string& gate) { write(state() / "gates" / gate, ""); }
  void open_gate(const std::string& gate) { remove(state() / "gates" / gate); }
  void await_gate(const std::string& gate) {
    eventually(gate + " is reached", [&] { return exists(state() / "gates" / (gate + ".reached")); });
  }

  // Below a shell, because nsenter stops when its child does, and never goes on.
  Running start_stoppable(const Arguments& arguments) {
    return start(with({"sh", "-c", R"("$0" "$@"; exit)", build_on_hosts + "/bin/mndiag"}, arguments));
  }

  // A light load, since many of these tests only wait.
  static Arguments light_run(const std::string& hosts, int seconds, int stall = stall_seconds) {
    return with(cpu_run(hosts, seconds), {"--stall-timeout", std::to_string(stall), "-p",
                                          "activities=gemm;freq=10;duty=0.01;gemm_size=64"});
  }

  // In the words of docs/faults.md.
  void strike(const std::string& part, const std::string& action, const std::string& victim) {
    const std::map<std::string, std::pair<std::string, std::string>> processes{
        {"command", {"head", "^/mnt/build/bin/mndiag --hostList"}},
        {"coordinator", {"head", "^/mnt/build/bin/mndiag --hostList"}},
        {"remote_head", {"node03", "bin/mndiag head$"}},
        {"agent", {victim, "bin/mndiag agent --lease [0-9.]*$"}},
        {"sshd", {victim, "^sshd[-a-z]*: labuser"}},
        {"mpirun", {"head", mpirun_pattern}},
        {"daemon", {victim, daemon_pattern}},
        {"rank", {victim, "^[^ ]*mndiag-workload-cpu --agent"}}};
    if (action == "cut_off") return cluster_command({"cut", part == "host" ? victim : "head"});
    const auto& [host, pattern] = processes.at(part);
    // An agent is two processes. Both are stopped, but one must live to clean up.
    on(host, fmt::format("kill -{} $(pgrep -U labuser {} -f '{}')", action == "killed" ? "KILL" : "STOP",
                         part == "agent" && action == "killed" ? "-n" : "", pattern));
  }

  void expect_clean(os::Clock::time_point fault) {
    std::string left;
    try {
      eventually("nothing is left", [&] { return (left = leftovers()).empty(); });
    } catch (const std::runtime_error&) {
      FAIL() << left;
    }
    const double seconds = os::Seconds(os::Clock::now() - fault).count();
    std::cout << "clean after " << seconds << " s\n";
    if (whole_matrix()) {
      EXPECT_LE(seconds, stall_seconds + 5);
    }
  }

  void expect_next_run_passes(const Arguments& hosts = light_run("node[01-02]", 1)) {
    const Result next = mndiag(hosts);
    EXPECT_EQ(next.json["status"], "Pass") << next;
  }

  // What a result comes to, as docs/faults.md writes it: "10 node02", "Fail node02", "Skip suspect node02".
  static std::string outcome_of(const Result& run) {
    std::vector<std::string> parts{std::to_string(run.status)};
    if (run.json.is_null()) return parts.front();
    if (run.status == 0) parts = {run.json["status"]};
    for (const auto& host : run.status == 0 ? Json::array() : run.json["failure"]["hosts"])
      parts.push_back(host);
    for (const auto& host : run.json["hosts"]) {
      if (host["suspect"] == true) parts.emplace_back("suspect");
      if (host["status"] == "Fail" || host["suspect"] == true) parts.push_back(host["hostname"]);
    }
    return join(parts, " ");
  }
};

}  // namespace mndiag::test
