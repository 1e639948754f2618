#include "results/model/counters.hpp"

#include <fmt/format.h>

#include <limits>
#include <map>

namespace mndiag {
namespace {

constexpr std::uint64_t only_a_warning = std::numeric_limits<std::uint64_t>::max();

struct CounterRule {
  std::uint64_t fails_at;
  std::uint64_t sticks_at = 0;  // InfiniBand's own counters stop at their largest value.
};

// A sound link has a stray bit error now and then, but never drops or retrains. Retransmissions, and errors
// that arrive already marked, may be caused anywhere on the path.
const std::map<std::string, CounterRule>& counter_rules() {
  static const std::map<std::string, CounterRule> rules{{"symbol_error", {10, 0xffff}},
                                                        {"port_rcv_errors", {10, 0xffff}},
                                                        {"link_downed", {1, 0xff}},
                                                        {"link_error_recovery", {1, 0xff}},
                                                        {"local_link_integrity_errors", {1, 0xf}},
                                                        {"excessive_buffer_overrun_errors", {1, 0xf}},
                                                        {"port_rcv_remote_physical_errors", {only_a_warning}},
                                                        {"port_xmit_discards", {only_a_warning}},
                                                        {"local_ack_timeout_err", {only_a_warning}},
                                                        {"packet_seq_err", {only_a_warning}},
                                                        {"out_of_sequence", {only_a_warning}},
                                                        {"rnr_nak_retry_err", {only_a_warning}},
                                                        {"out_of_buffer", {only_a_warning}},
                                                        {"req_cqe_error", {only_a_warning}},
                                                        {"roce_adp_retrans", {only_a_warning}},
                                                        {"carrier_down_count", {1}},
                                                        {"rx_crc_errors", {10}},
                                                        {"rx_frame_errors", {10}},
                                                        {"tx_carrier_errors", {10}},
                                                        {"rx_errors", {only_a_warning}},
                                                        {"tx_errors", {only_a_warning}},
                                                        {"aer_dev_correctable", {100}},
                                                        {"aer_dev_nonfatal", {1}},
                                                        {"aer_dev_fatal", {1}}};
  return rules;
}

}  // namespace

CounterChanges changes_in(const CounterValues& before, const CounterValues& after) {
  CounterChanges changes;
  for (const auto& [counter, rule] : counter_rules()) {
    if (!before.contains(counter) || !after.contains(counter)) continue;
    const std::uint64_t first = before.at(counter);
    const std::uint64_t last = after.at(counter);
    if (last > first) changes.rises.push_back(fmt::format("{} rose by {}", counter, last - first));
    changes.fails |= last > first && last - first >= rule.fails_at;
    changes.were_reset |= last < first;
    if (rule.sticks_at != 0 && last == rule.sticks_at) changes.stuck.push_back(counter);
  }
  return changes;
}

}  // namespace mndiag
