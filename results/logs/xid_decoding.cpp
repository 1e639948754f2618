#include "results/logs/xid_decoding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "results/model/regex.hpp"
#include "results/model/text.hpp"
#include "results/model/xid.hpp"

namespace mndiag {
namespace {

struct WordRow {
  int xid;
  std::array<std::uint32_t, 4> layouts;  // A mask and a value, twice.
  std::optional<std::uint32_t> status;
  std::string_view action;
  std::string_view reading;
  std::string_view unit;

  [[nodiscard]] bool matches(std::uint32_t info, std::uint32_t error_status) const {
    return ((info & layouts[0]) == layouts[1] || (info & layouts[2]) == layouts[3]) &&
           status.value_or(error_status) == error_status;
  }
};

const std::vector<WordRow>& word_rows() {
  static const auto rows = [] {
    constexpr std::string_view table =
#include "nvlink5.tsv.inc"
        ;
    std::vector<WordRow> parsed;
    for (const auto line : split(table, '\n')) {
      const auto cells = split(line, '\t');
      const auto xid = parse_integer(cells.front());
      if (!xid) continue;
      const auto hex = [&](int cell) {
        return static_cast<std::uint32_t>(std::stoul(std::string(cells.at(cell)), nullptr, 16));
      };
      parsed.push_back({static_cast<int>(*xid),
                        {hex(1), hex(2), hex(3), hex(4)},
                        cells.at(5) == "*" ? std::nullopt : std::optional(hex(5)),
                        cells.at(6),
                        cells.at(7),
                        cells.at(8)});
    }
    return parsed;
  }();
  return rows;
}

struct LinkDownReason {
  unsigned code;
  std::string_view reading;
  std::string_view meaning;
};

constexpr auto link_down_reasons = std::to_array<LinkDownReason>({
    {0x00, "secondary", "secondary to another event"},
    {0x01, "fatal", "reason unknown"},
    {0x02, "signal-integrity", "signal integrity: high error rate"},
    {0x03, "signal-integrity", "signal integrity: block lock lost"},
    {0x04, "signal-integrity", "signal integrity: alignment lost"},
    {0x05, "signal-integrity", "signal integrity: FEC synchronisation lost"},
    {0x06, "fatal", "PLL lock lost"},
    {0x09, "signal-integrity", "signal integrity: too many minor errors"},
    {0x0a, "signal-integrity", "signal integrity: retransmission timed out"},
    {0x0b, "fatal", "heartbeat errors"},
    {0x0f, "commanded", "taken down by an out-of-band command"},
    {0x10, "commanded", "taken down by an out-of-band command while the error rate was high"},
    {0x11, "commanded", "taken down by an in-band command"},
    {0x12, "commanded", "taken down by an in-band command while the error rate was high"},
    {0x14, "far-end", "the far end reported a fault"},
    {0x15, "far-end", "the far end began to retrain"},
    {0x16, "commanded", "taken down by a management command"},
    {0x17, "fatal", "cable unplugged"},
    {0x18, "fatal", "cable cannot be accessed"},
    {0x19, "fatal", "thermal shutdown"},
    {0x1c, "signal-integrity", "signal integrity: raw bit error rate"},
    {0x1d, "signal-integrity", "signal integrity: effective bit error rate"},
    {0x1e, "signal-integrity", "signal integrity: symbol error rate"},
    {0x20, "far-end", "the far end went to sleep"},
    {0x21, "far-end", "the far end was disabled"},
    {0x22, "far-end", "the far end was disabled and locked"},
    {0x23, "far-end", "the far end overheated; check the switch's cooling"},
    {0x24, "far-end", "the far end was forced down"},
    {0x25, "far-end", "the far end was reset"},
    {0x26, "commanded", "taken down by a reset"},
    {0x28, "secondary", "secondary to a fault of the GPU"},
    {0x2a, "signal-integrity", "signal integrity or cable: could not leave low power"},
    {0x2b, "signal-integrity", "signal integrity or cable: too many recoveries"},
    {0x2c, "secondary", "secondary: containment"},
    {0x2d, "fatal", "bandwidth lost"},
    {0x30, "commanded", "taken down by the fabric's administrator"},
});

void decode_link_down(std::uint32_t info, DecodedXid& xid) {
  const unsigned code = info >> 20U & 0x3fU;
  const auto* reason = std::ranges::find(link_down_reasons, code, &LinkDownReason::code);
  const bool known = reason != link_down_reasons.end();
  xid.reading = known ? reason->reading : "fatal";
  xid.detail =
      fmt::format("{} (link-down reason 0x{:02x})", known ? reason->meaning : "not in the catalog", code);
  if (code == 0x26 || code == 0x28) xid.catalog_action = "IGNORE";
}

void decode_nvlink5(std::string_view text, DecodedXid& xid) {
  static const RE2 error_words(R"(\(\s*0x([0-9a-fA-F]{1,8})[\s,]+0x([0-9a-fA-F]{1,8})[\s,)])", RE2::Latin1);
  static const RE2 injected(R"(\bXC\d\s+i1\b)", RE2::Latin1);
  const bool fatal = contains(text, "Fatal") && !contains(text, "NonFatal") && !contains(text, "Non-Fatal");
  xid.reading = fatal ? "fatal" : contains(text, " XC1") ? "packet-loss" : "ignore";
  xid.catalog_action = fatal ? "RESET_GPU" : "IGNORE";
  std::uint32_t info = 0;
  std::uint32_t status = 0;
  xid.cut_short = !RE2::PartialMatch(for_re2(text), error_words, RE2::Hex(&info), RE2::Hex(&status));
  const auto row = std::ranges::find_if(word_rows(), [&](const WordRow& candidate) {
    return !xid.cut_short && candidate.xid == xid.code && candidate.matches(info, status);
  });
  if (row != word_rows().end()) {
    xid.catalog_action = row->action;
    // The driver's word that the GPU survived stands against the table.
    const bool survived = row->reading == "fatal" && contains(text, "Nonfatal");
    if (!survived) xid.reading = row->reading;
    xid.detail = fmt::format("{}, status 0x{:x}", row->unit, status);
    if (row->reading == "link-down") decode_link_down(info, xid);
  }
  xid.injected = RE2::PartialMatch(for_re2(text), injected);
  if (xid.injected) xid.detail += xid.detail.empty() ? "injected" : ", injected";
}

void decode_xid74(std::string_view text, DecodedXid& xid) {
  static const RE2 first_words(R"(link \d+\s*\(0x([0-9a-fA-F]{1,8})([^)]*))", RE2::Latin1);
  constexpr std::uint32_t marginal = 1U << 21U | 1U << 22U;
  constexpr std::uint32_t secondary = 1U << 1U | 1U << 20U;
  constexpr std::uint32_t harmless = 1U | 1U << 23U | 1U << 30U;
  std::uint32_t word = 0;
  std::string others;
  xid.reading = "fatal";
  if (!RE2::PartialMatch(for_re2(text), first_words, RE2::Hex(&word), &others) || word == 0) return;
  if ((word & marginal) != 0) {
    xid.reading = "signal-integrity";
    xid.detail = "marginal signal integrity";
  } else if ((word & ~(secondary | harmless)) == 0 && others.find_first_not_of("0x, ") == std::string::npos) {
    xid.reading = (word & secondary) != 0 ? "secondary" : "ignore";
    if ((word & secondary) != 0) xid.detail = "secondary to another event";
  }
}

void decode_recovery_action(std::string_view text, DecodedXid& xid) {
  static const RE2 new_action(R"( to 0x([0-9a-fA-F]{1,2})(?: \(([^)]{1,60})\))?)", RE2::Latin1);
  constexpr std::array<std::string_view, 8> readings{"recovered", "reset", "reboot", "follow-on",
                                                     "reset",     "imex",  "reset",  "reboot"};
  unsigned action = 0;
  const bool read = RE2::PartialMatch(for_re2(text), new_action, RE2::Hex(&action), &xid.detail);
  xid.reading = read && action < readings.size() ? readings.at(action) : "follow-on";
}

std::string_view catalog_reading(const XidRow& row) {
  if (row.meaning.empty()) return "unknown";
  if (row.category == "follow-on") return "follow-on";
  if (row.catalog_action == "IGNORE" || row.weight == XidWeight::note) return "ignore";
  if (row.weight == XidWeight::application) return "application";
  if (row.remedy == Remedy::restart_job) return "restart";
  return row.catalog_action.empty() || row.remedy == Remedy::replace ? "unknown" : "reset";
}

}  // namespace

std::optional<DecodedXid> decode_xid(std::string_view line) {
  static const RE2 header(
      R"(NVRM: Xid\s*\((?:PCI:)?([0-9a-fA-F]+:[0-9a-fA-F]+(?::[0-9a-fA-F]+)?)[^)]*\):\s*(\d{1,3})\b)"
      R"((?:,\s*pid=(\d{1,9}))?)",
      RE2::Latin1);
  static const RE2 place(R"(\((GPC \d+, TPC \d+))", RE2::Latin1);
  DecodedXid xid;
  std::string pid;
  if (!RE2::PartialMatch(for_re2(line), header, &xid.device, &xid.code, &pid)) return std::nullopt;
  xid.device = lower_case(xid.device);
  if (const auto number = parse_integer(pid)) xid.pid = static_cast<int>(*number);
  const XidRow row = xid_row(xid.code);
  xid.reading = catalog_reading(row);
  xid.catalog_action = row.catalog_action;
  if (is_nvlink5_xid(xid.code)) decode_nvlink5(line, xid);
  if (xid.code == 74) decode_xid74(line, xid);
  if (xid.code == 154) decode_recovery_action(line, xid);
  static const RE2 previous(R"(caused by previous Xid (\d{1,3})\b)", RE2::Latin1);
  RE2::PartialMatch(for_re2(line), previous, &xid.caused_by);
  if (xid.code == 13) RE2::PartialMatch(for_re2(line), place, &xid.detail);
  return xid;
}

DecodedXid cause_of_teardown(const DecodedXid& teardown) {
  const XidRow row = xid_row(teardown.caused_by);
  const bool needs_words = is_nvlink5_xid(teardown.caused_by) || teardown.caused_by == 74;
  return {.code = teardown.caused_by,
          .device = teardown.device,
          .pid = teardown.pid,
          .reading = needs_words ? "teardown" : catalog_reading(row),
          .catalog_action = row.catalog_action};
}

const std::vector<std::string>& xid_readings() {
  static const std::vector<std::string> readings{
      "application", "bit-errors", "commanded",   "far-end",          "fatal",    "follow-on",
      "ignore",      "imex",       "packet-loss", "poison",           "reboot",   "recovered",
      "reset",       "restart",    "secondary",   "signal-integrity", "teardown", "unknown"};
  return readings;
}

}  // namespace mndiag
