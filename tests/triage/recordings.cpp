#include "tests/triage/recordings.hpp"

#include <fmt/format.h>

#include <fstream>

#include "orchestrator/agent/sysfs.hpp"
#include "results/model/text.hpp"

namespace mndiag::test {

std::string recording_path(const std::string& name) {
  return MNDIAG_SOURCE_DIR "/tests/triage/recordings/" + name;
}

std::string recording(const std::string& name) { return os::read_small_file(recording_path(name)) + "\n"; }

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

void lay_out_sysfs(const std::filesystem::path& root, const std::string& changes) {
  Dictionary names;
  const std::string description = recording("healthy.sysfs") + changes;
  for (const auto written : words(description, "\n")) {
    std::string line(written);
    for (const auto& [name, path] : names) line = replaced(line, "$" + name, path);
    const auto cells = words(line);
    if (cells.at(1) == "=") {
      names[std::string(cells[0])] = cells.at(2);
      continue;
    }
    const auto path = root / cells[0].substr(0, cells[0].size() - (cells[1] == "->" ? 0 : 1));
    create_directories(path.parent_path());
    remove(path);
    if (cells[1] == "->") {
      create_symlink((root / cells.at(2)).lexically_relative(path.parent_path()), path);
    } else {
      std::ofstream(path) << replaced(line.substr(cells[0].size() + 1), "\\n", "\n") << "\n";
      permissions(path, std::filesystem::perms::all);
    }
  }
}

HostHardware recorded_hardware(const std::string& changes) {
  const os::ScratchFolder tree(true);
  lay_out_sysfs(tree.path(), changes);
  return {"", agent::read_rdma_ports(tree.path()), agent::read_network_ports(tree.path()),
          agent::read_pci_devices(tree.path())};
}

std::vector<HostFacts> recorded_hosts(int count) {
  HostFacts host{.inventory = {.driver_version = "580.95.05"},
                 .software = {.gpudirect = GpuDirect::peer_memory, .perftest_has_cuda = true},
                 .hardware = recorded_hardware(),
                 .was_loaded = true};
  host.hardware_after = host.hardware;
  for (const int id : {0, 1}) {
    host.inventory.devices.push_back({.id = id,
                                      .model = "H100",
                                      .pci_bus_id = fmt::format("00000000:{:X}:00.0", 0x18 + 8 * id),
                                      .active_nvlinks = 18});
  }
  std::vector<HostFacts> hosts(count, host);
  for (int i = 0; i < count; ++i)
    hosts[i].name = hosts[i].inventory.hostname = fmt::format("node{:02}", i + 1);
  return hosts;
}

void change_host(HostFacts& host, const std::string& changes) {
  host.hardware_after = host.hardware = recorded_hardware(changes);
}

std::vector<std::string> blamed_in(const triage::LayerResult& layer) {
  std::vector<std::string> blamed;
  for (const auto& finding : layer.findings) {
    if (finding.severity != Severity::error) continue;
    blamed.push_back(fmt::format("{} {}{}", name_of(finding.scope), join(finding.hosts, " "),
                                 finding.direction ? fmt::format(" {}", name_of(*finding.direction)) : ""));
  }
  return blamed;
}

std::vector<std::string> blamed_in(const Result& result, const std::string& layer) {
  triage::LayerResult read;
  for (const auto& finding : result.json.at("findings")) {
    if (finding.at("layer") == layer) read_json_value(finding, read.findings.emplace_back());
  }
  return blamed_in(read);
}

std::string statuses_in(const Result& result) {
  std::vector<std::string> statuses;
  for (const auto& layer : result.json.at("layers")) statuses.push_back(layer.at("status"));
  return join(statuses, " ");
}

std::string install_recordings(const std::filesystem::path& state, int hosts) {
  const auto folder = state / "rdma";
  for (int number = 1; number <= hosts; ++number) {
    const auto host = folder / fmt::format("node{:02}", number);
    lay_out_sysfs(host / "sys");
    std::ofstream(host / "address") << "10.77.0." << number << "\n";
  }
  for (const char* name : {"ib_write_bw", "ib_write_bw.txt"}) copy_file(recording_path(name), folder / name);
  permissions(folder, std::filesystem::perms::all);
  permissions(folder / "ib_write_bw", std::filesystem::perms::all);
  return "MNDIAG_HOST_ROOT=/run/host\nPATH=/mnt/state/rdma:/usr/bin:/bin\n";
}

}  // namespace mndiag::test
