// The sysfs trees and tool outputs in recordings/ are reconstructions, not captures from hardware.
#pragma once

#include "results/model/host_facts.hpp"
#include "results/triage/layer.hpp"
#include "tests/end_to_end/cpu_runs.hpp"

namespace mndiag::test {

std::string recording_path(const std::string& name);
std::string recording(const std::string& name);
std::string replaced(std::string text, std::string_view from, std::string_view to);

// The healthy tree, with `changes` in the same notation laid over it.
void lay_out_sysfs(const std::filesystem::path& root, const std::string& changes = "");
HostHardware recorded_hardware(const std::string& changes = "");

// node01 and so on, each with the tree's two GPUs, read before and after a load.
std::vector<HostFacts> recorded_hosts(int count);
void change_host(HostFacts& host, const std::string& changes);

// "scope hosts" and perhaps a direction, for each error.
std::vector<std::string> blamed_in(const triage::LayerResult& layer);
std::vector<std::string> blamed_in(const Result& result, const std::string& layer);
// "Pass Skip ...", by layer.
std::string statuses_in(const Result& result);

// Gives each host of a cluster a tree, and the stand-in for ib_write_bw. Returns what their logins need.
std::string install_recordings(const std::filesystem::path& state, int hosts);
// To be run on each host.
inline constexpr const char* adopt_recordings =
    "rm -rf /run/host && ln -s /mnt/state/rdma/$(uname -n) /run/host";

}  // namespace mndiag::test
