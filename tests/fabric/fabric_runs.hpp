#pragma once

#include <fmt/format.h>

#include "results/model/text.hpp"
#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {

// "code scope: part; part" for each finding, of any severity.
inline std::vector<std::string> parts_named(const Result& result) {
  std::vector<std::string> all;
  for (const auto& finding : result.json.at("findings")) {
    all.push_back(fmt::format("{} {}: {}", finding.at("code").get<std::string>(),
                              finding.at("scope").get<std::string>(), join(finding.at("parts"), "; ")));
  }
  return all;
}

inline Arguments fabric_run(const std::string& hosts, const std::string& map,
                            const std::string& backend = "cpu") {
  return {"--hostList",
          hosts,
          "--backend",
          backend,
          "--json",
          "--run",
          "fabric",
          "--topology",
          map,
          "-p",
          "time_to_run=1;buffer_size=128K;iterations=4"};
}

// Runs a script of tests/cluster for the cluster in that folder. Returns its output, and throws if it fails.
inline std::string cluster_tool(const std::filesystem::path& state, const std::string& script,
                                const Arguments& arguments) {
  os::Command command{.arguments = with({MNDIAG_SOURCE_DIR "/tests/cluster/" + script}, arguments)};
  command.environment["LAB_DIR"] = state;
  const os::Captured captured = os::run_and_capture(command, std::chrono::minutes(2));
  if (!captured.status || !captured.status->success())
    throw std::runtime_error(script + " failed: " + captured.output);
  return captured.output;
}

// A network for ibsim. Leaves have their adapters from port 1, and spineN at port 4 + N. `narrow` is an
// uplink of one lane, by its leaf and its spine.
inline std::string ibsim_network(const std::vector<std::vector<std::string>>& leaves,
                                 std::pair<int, int> narrow = {}) {
  constexpr int spines = 2;
  std::string text;
  std::array<std::string, spines> downlinks;
  std::string switches;
  for (int leaf = 1; leaf <= std::ssize(leaves); ++leaf) {
    switches += fmt::format("\nSwitch 8 \"leaf{}\"\n", leaf);
    for (int port = 1; const auto& adapter : leaves[leaf - 1]) {
      text += fmt::format("\nHca 1 \"{}\"\n[1] \"leaf{}\"[{}]\n", adapter, leaf, port);
      switches += fmt::format("[{}] \"{}\"[1]\n", port++, adapter);
    }
    for (int spine = 1; spine <= spines; ++spine) {
      const char* width = narrow == std::pair(leaf, spine) ? " w=1" : "";
      switches += fmt::format("[{}] \"spine{}\"[{}]{}\n", 4 + spine, spine, leaf, width);
      downlinks[spine - 1] += fmt::format("[{}] \"leaf{}\"[{}]{}\n", leaf, leaf, 4 + spine, width);
    }
  }
  for (int spine = 1; spine <= spines; ++spine)
    switches += fmt::format("\nSwitch 8 \"spine{}\"\n{}", spine, downlinks[spine - 1]);
  return text + switches;
}

}  // namespace mndiag::test
