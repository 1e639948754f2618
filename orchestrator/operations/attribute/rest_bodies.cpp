#include "orchestrator/operations/attribute/rest_bodies.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/failure.hpp"
#include "results/model/host_list.hpp"
#include "results/model/text.hpp"

namespace mndiag::attribution {
namespace {

// A misspelt member would otherwise be dropped without a word, and change the answer.
void require_members(const Json& object, const std::vector<std::string>& known) {
  if (!object.is_object()) throw RestError(400, "a JSON object was expected");
  for (const auto& member : object.items()) {
    if (std::ranges::count(known, member.key()) > 0) continue;
    throw RestError(400, fmt::format("there is no member {}{}", quote(member.key()),
                                     suggestion(member.key().substr(0, 64), known)));
  }
}

Json parse_body(std::string_view body, std::string_view hint) try {
  // The parser takes time in the square of an object's members, and memory for each value.
  constexpr std::size_t most_members = 16;
  constexpr std::size_t most_values = 500'000;
  std::vector<std::size_t> members;
  std::size_t values = 0;
  const auto check = [&](int depth, Json::parse_event_t event, const Json&) {
    if (event == Json::parse_event_t::object_start) members.push_back(0);
    if (event == Json::parse_event_t::object_end) members.pop_back();
    const bool too_wide = event == Json::parse_event_t::key && ++members.back() > most_members;
    if (too_wide || depth > 4 || ++values > most_values)
      throw RestError(400, "the JSON is too deep or too wide");
    return true;
  };
  return trim(body).empty() ? Json::object() : Json::parse(body, check);
} catch (const Json::exception& error) {
  throw RestError(400, fmt::format("the body is not JSON ({}){}",
                                   printable(std::string_view(error.what()).substr(0, 200)), hint));
}

// Null counts as missing, and a number as its digits.
std::optional<std::string> text_member(const Json& object, const char* name) {
  const auto member = object.find(name);
  if (member == object.end() || member->is_null()) return std::nullopt;
  if (member->is_number_integer()) return json_text(*member);
  if (!member->is_string()) throw RestError(400, fmt::format("'{}' must be a string", name));
  return *member;
}

std::string short_name(const std::string& name, const char* what) {
  constexpr std::size_t longest = 255;
  if (name.size() <= longest && printable(name) == name) return name;
  throw RestError(400, fmt::format("'{}' must be printable, and at most {} bytes long", what, longest));
}

std::vector<std::string> host_names(const std::string& list, const char* what) try {
  // A host list may name a file, and a client may not.
  if (contains(list, "@")) throw RestError(400, fmt::format("'{}' cannot have '@' in it", what));
  std::vector<std::string> names;
  for (const auto& host : parse_host_list(list).hosts) names.push_back(host.name);
  return names;
} catch (const CannotProceed& error) {
  throw RestError(400, fmt::format("'{}': {}", what, error.what()));
}

std::vector<std::string> hosts_member(const Json& object) {
  const Json hosts = object.value("hosts", Json());
  std::vector<std::string> entries;
  for (const auto& entry : hosts) {
    if (!entry.is_string() || hosts.is_object())
      throw RestError(400, "'hosts' must be a string, or an array of them");
    entries.push_back(entry);
  }
  return entries.empty() ? entries : host_names(join(entries, ";"), "hosts");
}

std::optional<UserTime> time_member(const Json& object, const char* name) try {
  const auto text = text_member(object, name);
  if (!text) return std::nullopt;
  return parse_user_time(object.at(name).is_number() ? "@" + *text : short_name(*text, name), name);
} catch (const CannotProceed& error) {
  throw RestError(400, error.what());
}

LogObservation observation_from(const Json& object) {
  auto text = text_member(object, "text");
  if (!text) throw RestError(400, "an observation needs 'text'");
  return checked_observation({text_member(object, "source").value_or(""),
                              text_member(object, "host").value_or(""), std::move(*text)});
}

}  // namespace

AttemptScope parse_attempt(std::string_view body) {
  const Json object = parse_body(body, "");
  require_members(object, {"job_id", "hosts", "since", "until"});
  AttemptScope scope{hosts_member(object), time_member(object, "since"), time_member(object, "until"),
                     text_member(object, "job_id").value_or("")};
  short_name(scope.job_id, "job_id");
  if (scope.since && scope.until && epoch_seconds(*scope.since) > epoch_seconds(*scope.until))
    throw RestError(400, "'since' is after 'until'");
  return scope;
}

Observations parse_observations(std::string_view body) {
  const Json object = parse_body(body, "; to send a log as it is, add ?source=NAME");
  require_members(object, {"observations", "outcome", "source", "host", "text"});
  Observations observed;
  if (object.contains("source") || object.contains("host") || object.contains("text"))
    observed.logs.push_back(observation_from(object));
  if (const auto many = object.find("observations"); many != object.end()) {
    if (!many->is_array()) throw RestError(400, "'observations' must be an array");
    for (const auto& one : *many) {
      require_members(one, {"source", "host", "text"});
      observed.logs.push_back(observation_from(one));
    }
  }
  if (const auto outcome = text_member(object, "outcome")) {
    observed.outcome = named<JobOutcome>(lower_case(*outcome));
    if (!observed.outcome)
      throw RestError(400, fmt::format("'outcome' must be one of {}", value_names(JobOutcome{})));
  }
  if (observed.logs.empty() && !observed.outcome) throw RestError(400, "there is no observation in the body");
  return observed;
}

LogObservation checked_observation(LogObservation observation) {
  if (short_name(observation.source, "source").empty())
    throw RestError(400, "an observation needs 'source', the name to cite it by");
  if (!short_name(observation.host, "host").empty() &&
      host_names(observation.host, "host") != std::vector{observation.host})
    throw RestError(400, "'host' must be one host's name");
  for (const std::string_view magic : {"\x1f\x8b",
                                       "\xfd"
                                       "7zXZ",
                                       "\x28\xb5\x2f\xfd"}) {
    if (observation.text.starts_with(magic))
      throw RestError(415, "the log is compressed; unpack it, or send gzip with 'Content-Encoding: gzip'");
  }
  return observation;
}

}  // namespace mndiag::attribution
