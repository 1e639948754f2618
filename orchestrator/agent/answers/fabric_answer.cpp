// Asks InfiniBand's switches through infiniband-diags, with no option that changes or resets anything.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "orchestrator/agent/survey.hpp"
#include "orchestrator/agent/sysfs.hpp"
#include "orchestrator/system/subprocess.hpp"
#include "orchestrator/transport/remote_command.hpp"
#include "results/model/json.hpp"
#include "results/model/racks.hpp"
#include "results/model/text.hpp"
#include "results/topology/hosts.hpp"
#include "results/topology/map_files.hpp"

namespace mndiag::agent {
namespace {

// A warning is written at once, and so may land in the middle of a buffered line.
std::string with_warnings_last(std::string_view output) {
  std::string text;
  std::string warnings;
  for (std::size_t at = 0; (at = output.find("ibwarn: ")) != std::string_view::npos;) {
    const std::size_t end = std::min(output.find('\n', at), output.size() - 1) + 1;
    text += output.substr(0, at);
    warnings += output.substr(at, end - at);
    output.remove_prefix(end);
  }
  return fmt::format("{}{}\n{}\n", text, output, warnings);
}

class FabricReader {
 public:
  explicit FabricReader(FabricQuestion question) : question_(std::move(question)) {}

  // Each rail may be a subnet of its own. A port that an earlier one's map has is on the same.
  FabricQuestion::Answer read() {
    std::vector<RdmaPort> ports = read_rdma_ports(sysfs_root());
    std::erase_if(ports,
                  [](const RdmaPort& port) { return !port.is_active() || port.link_layer != "InfiniBand"; });
    if (ports.empty()) read_subnet({});
    for (const auto& port : ports) {
      if (!contains(text_, fmt::format("({})", port.guid)) && (text_.empty() || !port.guid.empty()))
        read_subnet({"--Ca", port.adapter, "--Port", std::to_string(port.number)});
    }
    if (text_.empty()) return {.gaps = gaps_};
    Topology map = topology::parse_infiniband(text_);
    map.is_live = true;
    map.counter_readings = question_.counters && has_all_counters_ ? 1 : 0;
    return {topology::with_only(map, wanted_nodes(map)), gaps_};
  }

 private:
  void read_subnet(const std::vector<std::string>& port) {
    const std::string map = output_of({"ibnetdiscover"}, port, "switchguid=");
    if (map.empty()) return;
    text_ += map + output_of({"iblinkinfo", "--line"}, port, "==(");
    if (topology::routes_are_fixed(topology::parse_infiniband(map), question_.routing))
      text_ += output_of({"dump_fts", "--no_dests"}, port, "Unicast lids");
    if (!question_.counters) return;
    // The site's thresholds would hide the first errors.
    const std::string counters =
        output_of({"ibqueryerrors", "--skip-sl", "--threshold-file", "/dev/null"}, port, "## Summary");
    has_all_counters_ &= !counters.empty();
    text_ += counters;
  }

  // Empty, with a gap noted, unless it has the mark of success. The exit status of ibqueryerrors tells of
  // errors.
  std::string output_of(std::vector<std::string> arguments, const std::vector<std::string>& port,
                        std::string_view mark) {
    const std::string name = arguments.front();
    arguments.front() = os::find_program(name).empty() ? os::find_program("/usr/sbin/" + name) : name;
    if (arguments.front().empty()) {
      gaps_.push_back(name + " is not installed; it is in infiniband-diags");
      return "";
    }
    arguments.insert(arguments.end(), port.begin(), port.end());
    os::Captured captured =
        os::run_and_capture({.arguments = arguments}, std::chrono::seconds(60), topology::most_map_bytes);
    if (captured.status && contains(captured.output, mark)) return with_warnings_last(captured.output);
    gaps_.push_back(captured.status
                        ? fmt::format("{} failed: {}", name, transport::last_words_of(captured.output))
                        : name + " did not end within 60 s");
    return "";
  }

  [[nodiscard]] std::vector<bool> wanted_nodes(const Topology& map) const {
    const std::set<std::string> guids(question_.guids.begin(), question_.guids.end());
    Dictionary hosts;
    for (const auto& host : question_.hosts) hosts[lower_case(host)] = "wanted";
    std::vector<bool> wanted;
    for (const auto& node : map.nodes)
      wanted.push_back(node.is_switch() || guids.contains(node.guid) || !rack_of(hosts, node.host).empty());
    return wanted;
  }

  FabricQuestion question_;
  std::string text_;
  std::vector<std::string> gaps_;
  bool has_all_counters_ = true;
};

}  // namespace

std::string fabric_answer(std::string_view question) {
  return encode(FabricReader(decode<FabricQuestion>(question)).read());
}

}  // namespace mndiag::agent
