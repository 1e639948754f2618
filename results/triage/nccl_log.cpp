
#include <utility>

#include "results/model/nccl_transport.hpp"
#include "results/model/ranges.hpp"
#include "results/model/regex.hpp"
#include "results/model/text.hpp"
#include "results/triage/nccl_choices.hpp"

namespace mndiag::triage {
namespace {

template <class... Captures>
bool line_has(std::string_view text, const RE2& pattern, Captures*... captures) {
  return RE2::PartialMatch(for_re2(text), pattern, captures...);
}

void read_connection(std::string_view text, NcclChoices& choices) {
  Transport transport{.libfabric_over_tcp = choices.libfabric_over_tcp};
  read_nccl_log_line(text, transport);
  choices.multi_node_nvlink |= contains(text, " via P2P/MNNVL");
  for (const Path path : transport.between_hosts) {
    choices.socket_connections += path == Path::socket ? 1 : 0;
    choices.rdma_connections += path == Path::rdma ? 1 : 0;
    choices.gpudirect_connections += contains(text, "/GDRDMA") ? 1 : 0;
  }
}

void read_statement(std::string_view text, NcclChoices& choices) {
  static const RE2 version(R"(^NCCL version (\d{1,3}\.\d{1,3}\.\d{1,3}))", RE2::Latin1);
  static const RE2 network(R"(^Using network ([\w ./-]{1,40}))", RE2::Latin1);
  static const RE2 plugin(R"(^NET/Plugin ?: Loaded net plugin ([\w ./-]{1,60}\w))", RE2::Latin1);
  static const RE2 interface(R"(^Bootstrap ?: Using (?:\[\d+\])?([\w.@-]{1,32}):)", RE2::Latin1);
  static const RE2 setting(R"(^(NCCL_\w{1,64}) set (?:by environment )?to (.{0,200}))", RE2::Latin1);
  static const RE2 nodes(R"( nNodes (\d+) )", RE2::Latin1);
  static const RE2 cause(R"(NET/IB ?: No device found|Failed to open libibverbs|NET/IB ?: Unable to open)",
                         RE2::Latin1);
  std::string name;
  std::string value;
  if (contains(text, " via ")) {
    read_connection(text, choices);
  } else if (text.starts_with("NET/IB") && contains(text, ": Using ")) {
    for (const auto& [number, ports] : net_devices_in(text)) {
      for (const auto port : split(ports, '+')) {
        if (choices.hcas.size() < 256) choices.hcas.emplace(port);
      }
    }
  } else if (text.starts_with("NET/OFI Selected ")) {
    Transport transport;
    read_nccl_log_line(text, transport);
    choices.libfabric_over_tcp = transport.libfabric_over_tcp;
    if (choices.libfabric_over_tcp)
      choices.socket_cause = printable(text.substr(0, std::min<std::size_t>(text.find(','), 120)));
  } else if (contains(text, "GPU Direct RDMA")) {
    choices.gpudirect = choices.gpudirect.value_or(false) || contains(lower_case(text), "enabled");
  } else if (line_has(text, version, &value)) {
    choices.versions.insert(value);
  } else if (line_has(text, network, &value)) {
    Transport transport{.libfabric_over_tcp = choices.libfabric_over_tcp};
    read_nccl_log_line("NCCL INFO Using network " + value, transport);
    choices.networks.emplace(transport.network == Path::socket ? "Socket" : trim(value));
  } else if (line_has(text, plugin, &value)) {
    choices.plugin = value;
  } else if (line_has(text, interface, &value)) {
    choices.interface = value;
  } else if (line_has(text, setting, &name, &value)) {
    choices.settings[name] = printable(value.substr(0, value.size() - (value.ends_with('.') ? 1 : 0)));
  } else if (int count = 0; line_has(text, nodes, &count)) {
    choices.most_nodes = std::max(choices.most_nodes, count);
    choices.multi_node_nvlink |= contains(text, "MNNVL 1");
  } else if (choices.socket_cause.empty() && line_has(text, cause)) {
    choices.socket_cause = printable(text.substr(0, 120));
  }
}

}  // namespace

void NcclLogReader::read(std::string_view log) {
  for (const auto line : words(log, "\r\n")) {
    bool is_first = true;
    for (const NcclMessage& message : nccl_messages(line)) {
      const std::string host(message.host);
      // Where two lines have run together, the first one's end may be taken for part of the name.
      const bool is_believed =
          (std::exchange(is_first, false) && by_host_.size() < max_hosts) || by_host_.contains(host);
      if (!is_believed) continue;
      names_.add(host, message.pid);
      read_statement(message.text, by_host_.try_emplace(host, NcclChoices{.host = host}).first->second);
    }
  }
}

// A torn line is also cut short, so what it said is left out with its name.
std::vector<NcclChoices> NcclLogReader::choices() const {
  const auto torn = names_.mended();
  std::vector<NcclChoices> all;
  for (const auto& [host, choices] : by_host_) {
    if (!torn.contains(host)) all.push_back(choices);
  }
  return all;
}

}  // namespace mndiag::triage
