#include "results/attribution/hangs/flight_record.hpp"

#include <algorithm>
#include <set>

#include "results/attribution/hangs/dump_data.hpp"
#include "results/model/json.hpp"
#include "results/model/regex.hpp"
#include "results/model/text.hpp"

namespace mndiag::attribution {
namespace {

constexpr std::size_t most_groups = 512;
constexpr std::size_t longest_name = 100;
constexpr int most_ranks = 100'000;

const DumpData& member(const DumpData& object, std::string_view name) {
  static const DumpData absent;
  const auto found = object.find(std::string(name));
  return found == object.end() ? absent : *found;
}

std::string text_of(const DumpData& value) {
  return value.is_string() ? printable(value.get_ref<const std::string&>().substr(0, longest_name)) : "";
}

// The JSON has some numbers as text.
std::int64_t count_in(const DumpData& value) {
  constexpr std::int64_t largest = std::int64_t{1} << 62U;
  const auto count =
      value.is_number_integer() ? value.get<std::int64_t>() : parse_integer(text_of(value)).value_or(0);
  return std::clamp<std::int64_t>(count, 0, largest);
}

// Its name, or else what it is for. Before PyTorch 2.4 a group had only a number.
std::string group_of(const DumpData& entry, std::size_t part = 0) {
  const DumpData& group = member(entry, "process_group");
  if (group.is_array() && part < group.size()) return text_of(group[part]);
  return part == 0 ? std::to_string(count_in(member(entry, "pg_id"))) : "";
}

bool is_gloo(const DumpData& entry) { return text_of(member(entry, "profiling_name")).starts_with("gloo:"); }

// NCCL's operations are also retired when they time out. Gloo's stay "scheduled" for ever.
bool has_finished(const DumpData& entry) {
  return member(entry, "state") == "completed" || (is_gloo(entry) && member(entry, "retired") == true);
}

std::string size_of_input(const DumpData& entry) {
  std::vector<std::string> sizes;
  for (const auto& shape : member(entry, "input_sizes")) {
    std::uint64_t elements = 1;
    for (const auto& side : shape) elements *= static_cast<std::uint64_t>(count_in(side));
    if (sizes.size() < 8) sizes.push_back(std::to_string(elements));
  }
  return join(sizes, "+");
}

RecordedOperation operation_in(const DumpData& entry) {
  static const RE2 transfer(R"((?:send|recv)(?: \d+(?:->|<-)(\d{1,7})|$))");
  static const RE2 evenly_sized(R"(all_?reduce|^broadcast|^reduce$|_base$)");
  const std::string name = text_of(member(entry, "profiling_name"));
  RecordedOperation operation{
      .group = group_of(entry),
      .description = group_of(entry, 1),
      .sequence = count_in(member(entry, entry.contains("seq_id") ? "seq_id" : "collective_seq_id")),
      .name = name.substr(name.find(':') + 1),
      .launched = static_cast<double>(count_in(member(entry, "time_created_ns"))) / 1e9};
  std::string peer;
  operation.is_point_to_point =
      RE2::PartialMatch(operation.name, transfer, &peer) || member(entry, "is_p2p") == true;
  if (const auto place = parse_integer(peer)) operation.peers = {static_cast<int>(*place)};
  operation.transfer = count_in(member(entry, "p2p_seq_id"));
  if (RE2::PartialMatch(operation.name, evenly_sized)) operation.size = size_of_input(entry);
  return operation;
}

// PyTorch writes them as the text "[0, 1]".
std::vector<int> members_of(const DumpData& dump, const std::string& group) {
  const DumpData& ranks = member(member(member(dump, "pg_config"), group), "ranks");
  const DumpData list = ranks.is_string() ? parse_json_dump(ranks.get_ref<const std::string&>()) : DumpData();
  std::vector<int> members;
  for (const auto& rank : ranks.is_string() ? list : ranks) {
    if (!rank.is_number_integer() || rank < 0 || rank >= most_ranks)
      throw MalformedData("a group's ranks make no sense");
    members.push_back(rank.get<int>());
  }
  return members;
}

// Operations that were launched as one keep the state "scheduled", and only a last entry with their numbers
// shows their end. A group's collectives also end in order.
void mark_finished(DumpData& entries) {
  std::map<std::string, std::int64_t> collectives;
  std::map<std::string, std::int64_t> transfers;
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    if (!entry->is_object()) throw MalformedData("an entry makes no sense");
    const std::string group = group_of(*entry);
    const bool is_transfer = member(*entry, "is_p2p") == true;
    const std::int64_t number = count_in(member(*entry, is_transfer ? "p2p_seq_id" : "collective_seq_id"));
    std::int64_t& later = (is_transfer ? transfers : collectives)[group];
    if (number != 0 && (is_transfer ? number == later : number <= later)) (*entry)["state"] = "completed";
    if (member(*entry, "state") == "completed") later = number;
  }
}

DumpData parse_dump(std::string_view dump) {
  DumpData data = dump.starts_with('\x80') ? parse_pickle(dump, "frames") : parse_json_dump(dump);
  // A dump without entries lacks even their list.
  if (!member(data, "entries").is_array() && !member(data, "pg_config").is_object())
    throw MalformedData("it is no dump of the Flight Recorder");
  if (!member(data, "entries").is_array()) data["entries"] = DumpData::array();
  mark_finished(data["entries"]);
  return data;
}

// The entry that FlightRecord::operation is about, or null.
const DumpData* telling_entry(const DumpData& entries) {
  const auto first = std::ranges::find_if_not(entries, has_finished);
  if (first != entries.end()) return &*first;
  return !entries.empty() && is_gloo(entries.back()) ? &entries.back() : nullptr;
}

bool is_of_one_batch(const DumpData& one, const DumpData& other) {
  return member(one, "is_p2p") == true && member(other, "is_p2p") == true &&
         group_of(one) == group_of(other) &&
         count_in(member(one, "p2p_seq_id")) == count_in(member(other, "p2p_seq_id"));
}

// Members that are lists or objects are copied by this alone, since a dump's may be nested without end.
DumpData plain_members(const DumpData& object) {
  DumpData plain = DumpData::object();
  if (!object.is_object()) return plain;
  for (const auto& [name, value] : object.items()) {
    if (value.is_primitive()) plain[name] = value;
  }
  return plain;
}

DumpData short_entry(const DumpData& entry) {
  DumpData kept = plain_members(entry);
  kept["process_group"] = DumpData::array({group_of(entry), group_of(entry, 1)});
  DumpData& sizes = kept["input_sizes"] = DumpData::array();
  const std::string elements = size_of_input(entry);
  for (const auto size : words(elements, "+"))
    sizes.push_back(DumpData::array({parse_integer(size).value_or(0)}));
  return kept;
}

}  // namespace

bool is_flight_record(std::string_view start) {
  static const RE2 pickle(R"(\x80[\x02-\x05](?s:.{0,9})\}(?s:.{0,400})(?:version|entries|pg_config))",
                          RE2::Latin1);
  static const RE2 json(
      R"re(\s*\{\s*"(?:\w+_version|version|entries|nccl_comm_state|pg_config)"(?s:.*)"(?:pg_config|collective_seq_id|nccl_comm_state)")re",
      RE2::Latin1);
  const re2::StringPiece text = for_re2(start.substr(0, 2048));
  const auto begins = [&](const RE2& form) {
    return form.Match(text, 0, text.size(), RE2::ANCHOR_START, nullptr, 0);
  };
  return start.starts_with('\x80') ? begins(pickle) : trim(start).starts_with('{') && begins(json);
}

std::optional<int> rank_of_dump(std::string_view file) {
  static const RE2 ending(R"((?:^|\D)(\d{1,5})(?:\.[a-zA-Z]\w*)*$)", RE2::Latin1);
  int rank = 0;
  return RE2::PartialMatch(for_re2(file), ending, &rank) ? std::optional(rank) : std::nullopt;
}

FlightRecord read_flight_record(std::string_view dump) {
  const DumpData data = parse_dump(dump);
  const DumpData& entries = data.at("entries");
  FlightRecord record;
  std::set<std::string> named;  // By the numbers that they have in this process alone.
  std::set<std::string> stuck;
  for (const auto& entry : entries) {
    const RecordedOperation operation = operation_in(entry);
    record.last_launch = std::max(record.last_launch, operation.launched);
    named.insert(std::to_string(count_in(member(entry, "pg_id"))));
    GroupProgress& progress = record.groups[operation.group];
    if (record.groups.size() > most_groups) throw MalformedData("it is past the limit of 512 process groups");
    progress.launched = std::max(progress.launched, operation.sequence);
    if (operation.is_point_to_point && has_finished(entry)) progress.transfers = operation.transfer;
    if (stuck.contains(operation.group)) continue;
    // A transfer has the number of the last collective before it.
    const bool is_open = !operation.is_point_to_point && !has_finished(entry);
    progress.finished = operation.sequence - (is_open ? 1 : 0);
    if (is_open) stuck.insert(operation.group);
  }
  for (const auto& [number, status] : member(data, "pg_status").items()) {
    if (!named.contains(number) && record.other_counts.size() < most_groups)
      record.other_counts.push_back(count_in(member(status, "last_completed_collective")));
  }
  if (const DumpData* entry = telling_entry(entries)) {
    record.operation = operation_in(*entry);
    for (const auto& other : entries) {
      if (is_of_one_batch(*entry, other)) record.operation->peers.merge(operation_in(other).peers);
    }
    record.is_unfinished = !has_finished(*entry);
    record.members = members_of(data, record.operation->group);
  }
  return record;
}

std::string shorten_flight_record(std::string_view dump) {
  const DumpData data = parse_dump(dump);
  const DumpData& entries = data.at("entries");
  const DumpData* telling = telling_entry(entries);
  std::map<std::string, const DumpData*> last;
  std::map<std::string, const DumpData*> first_open;
  for (const auto& entry : entries) {
    last[group_of(entry)] = &entry;
    if (!has_finished(entry) && !operation_in(entry).is_point_to_point)
      first_open.emplace(group_of(entry), &entry);
  }
  DumpData kept{
      {"entries", DumpData::array()}, {"pg_config", DumpData::object()}, {"pg_status", DumpData::object()}};
  for (const auto& entry : entries) {
    const bool tells = telling != nullptr && (&entry == telling || is_of_one_batch(*telling, entry));
    if (tells || &entry == last[group_of(entry)] || &entry == first_open[group_of(entry)])
      kept["entries"].push_back(short_entry(entry));
  }
  if (telling != nullptr)
    kept["pg_config"][group_of(*telling)]["ranks"] = members_of(data, group_of(*telling));
  for (const auto& [number, status] : member(data, "pg_status").items())
    kept["pg_status"][number] = plain_members(status);
  return kept.dump(-1, ' ', false, DumpData::error_handler_t::replace) + "\n";
}

}  // namespace mndiag::attribution
