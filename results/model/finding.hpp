// What is wrong, where, and what to do about it. Code decides by its fields; the texts are for people.
#pragma once

#include "results/model/faults.hpp"
#include "results/model/vocabulary.hpp"

namespace mndiag {

// `rack` is also a group of hosts that acts like one.
MNDIAG_ENUM(Scope, device, host, link, rack, ambiguous, adapter, cable, switch_)
MNDIAG_ENUM(Direction, send, receive)

// What a slow part must reach again to count as mended.
struct SpeedLimit {
  std::string testcase;
  Path path = Path::unknown;
  std::string unit;
  double value = 0;
  bool between_hosts = false;
  MNDIAG_FIELDS(testcase, path, unit, value, between_hosts)
};

// Make one with finding_of(), change what differs from the table, and then locate() it.
struct Finding {
  FindingKind kind = FindingKind::error;
  Severity severity = Severity::error;
  Scope scope = Scope::device;
  std::vector<std::string> hosts;
  std::vector<std::string> devices;
  std::optional<Direction> direction;
  std::string message;
  std::string next_step;
  Topic topic = Topic::other;
  std::optional<int> xid;
  FaultCode code = FaultCode::device_error;
  FaultPart part = FaultPart::gpu;
  Remedy remedy = Remedy::none;
  std::optional<std::string> port;  // As mlx5_0:1.
  std::optional<SpeedLimit> limit;
  std::optional<int> nvlinks_expected;
  bool repeated = false;      // A warning that the last such test of its hosts gave too, in the same words.
  Dictionary serial_numbers;  // By device, of those that it is traced to.
  // By the names in the network's map. The message then starts with them, and the hosts are those behind.
  std::vector<std::string> parts;
  MNDIAG_FIELDS(code, part, remedy, kind, severity, scope, hosts, devices, parts, direction, message,
                next_step, topic, xid, port, limit, nvlinks_expected, repeated, serial_numbers)

  // To a device or a host, as opposed to lying among or between several.
  [[nodiscard]] bool is_traced() const { return scope <= Scope::host && code != FaultCode::launcher_lost; }
  // The same fault in the same place, whatever the figures in its message.
  [[nodiscard]] bool is_same_as(const Finding& other) const {
    return code == other.code && xid == other.xid && port == other.port && hosts == other.hosts &&
           devices == other.devices && parts == other.parts;
  }
  // It may lie beyond the hosts' own cables, so that no test of those hosts says anything about them.
  [[nodiscard]] bool is_among_switches() const { return !parts.empty() && !port; }
  // Whether the devices that it names fail.
  [[nodiscard]] bool convicts() const { return severity == Severity::error && is_traced(); }
};

// Neither text names the place. Without `next_step`, the table's is used.
Finding finding_of(FaultCode code, std::string message, Scope scope = Scope::device,
                   std::string next_step = "");
Finding finding_of_xid(int xid);
// For a fault in moving data. Its part is that of the path.
Finding finding_on_path(FaultCode code, std::string message, Path path, Scope scope = Scope::device);

// Settles the remedy, and puts the place in front of the message and the next step.
Finding locate(Finding finding, std::vector<std::string> hosts, std::vector<std::string> devices,
               Backend backend);
// The same for devices, written as host=id.
Finding locate(Finding finding, std::vector<std::string> devices, Backend backend);

// The one way to write devices in a text: "node02 GPU 3", or "node[01-02] GPUs 0-3, node04 GPU 1".
std::string describe_devices(const std::vector<std::string>& devices, Backend backend);

// Its message, and after that the serial numbers.
std::string message_with_serials(const Finding& finding);

// What to do about a fault, without its place.
std::string advice_for(const Finding& finding);
// Findings that call for the same share a step.
std::vector<std::string> next_steps_of(const std::vector<Finding>& findings, Backend backend);

// "2 warnings", or an empty text.
std::string count_of_warnings(const std::vector<Finding>& findings);
bool has_new_warning(const std::vector<Finding>& findings);

}  // namespace mndiag
