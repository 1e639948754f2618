#include "results/attribution/analysis.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "results/attribution/attribution_state.hpp"
#include "results/attribution/hangs/dump_data.hpp"
#include "results/attribution/matching/source_scanner.hpp"
#include "results/attribution/reading/log_files.hpp"
#include "results/model/json.hpp"

namespace mndiag::attribution {
namespace {

constexpr std::size_t most_sources = 100'000;
constexpr std::size_t most_unreadable = 1000;

FailureSigns signs_in(const AttributionState& state, const Conclusion& conclusion) {
  // A running job's output may have no dates yet to tie a fault to, but some faults need nothing else.
  const auto is_fatal = [](const LogEvent* cause) {
    return cause->rule->fatal && (cause->is_firm() || cause->rule->needs == Needs::nothing);
  };
  FailureSigns signs{.is_fatal = state.failed || std::ranges::any_of(conclusion.causes, is_fatal),
                     .timed_out = state.times.timed_out};
  for (const LogEvent& logged : state.log_events) {
    if (!logged.counts() || !logged.is_failure()) continue;
    signs.has_exit |= logged.is_exit();
    signs.has_error |= logged.event->tasks.empty();
    signs.is_of_a_rank |= logged.event->rank.has_value();
  }
  return signs;
}

// A failure without a cause calls for the logs of the job's hosts.
bool lacks_host_logs(const AttributionState& state) {
  return std::ranges::none_of(state.sources, [&](const LogSource* source) {
    return !source->given_host.empty() ||
           (!state.job_outputs.contains(source) && source->job_rows.empty() && !source->is_dump &&
            (source->last_uptime || !source->header_hosts.empty()));
  });
}

}  // namespace

struct Analysis::State {
  struct OpenSource {
    LogSource source;
    std::unique_ptr<SourceScanner> scanner;  // Null once a file has been read.
    std::uint64_t facts = 0;
  };

  RuleSet rules;
  GivenFacts given;
  std::map<std::string, OpenSource> sources;
  EventStore store;
  std::set<std::pair<std::string, std::string>> unreadable;
  std::function<void()> check = [] {};
  std::uint64_t revision = 1;
  std::uint64_t judged_revision = 0;
  FailureSigns signs;

  void note_unreadable(const std::string& name, const std::string& reason) {
    unreadable.emplace(name, reason);
    if (unreadable.size() > most_unreadable) unreadable.erase(std::prev(unreadable.end()));
  }

  // Null past the limit.
  OpenSource* open(const std::string& name, const std::string& host) {
    if (sources.size() >= most_sources && !sources.contains(name)) {
      note_unreadable(name, "there are more than 100,000 logs");
      return nullptr;
    }
    OpenSource& entry = sources[name];
    entry.source.name = name;
    if (!host.empty()) entry.source.given_host = host;
    if (!entry.scanner)
      entry.scanner = std::make_unique<SourceScanner>(rules.compiled(), entry.source, store);
    return &entry;
  }

  static bool is_whole_document(std::string_view start) {
    return is_flight_record(start) || RasReport::is_json(start);
  }

  void read_document(LogSource& source, std::string_view text) try {
    ++revision;
    source.has_text = true;
    source.is_dump = is_flight_record(text);
    if (source.is_dump) return given.dumps.add(source.name, text);
    source.ras = std::make_unique<RasReport>();
    source.ras->read_json(text);
  } catch (const MalformedData& error) {
    note_unreadable(source.name, error.what());
  }

  void add(const std::string& name, std::string_view text, const std::string& host, bool ends_line) {
    OpenSource* entry = open(name, host);
    if (entry == nullptr) return;
    if (ends_line && is_whole_document(text)) return read_document(entry->source, text);
    SourceScanner& scanner = *entry->scanner;
    const std::uint64_t before = scanner.reader().revision();
    scanner.feed(text);
    if (ends_line) scanner.end_line();
    scanner.pause();
    // Mere steps change the signs too, once there is an error for them to outlive.
    revision += scanner.reader().revision() - before + (signs.is_fatal ? 1 : 0);
  }

  void read(const std::string& name, const NextBlock& next) {
    // A file may be named twice, as by itself and in its folder.
    OpenSource* entry = sources.contains(name) ? nullptr : open(name, "");
    if (entry == nullptr) return;
    std::string_view block = next();
    if (is_whole_document(block)) {
      std::string text;
      for (; !block.empty() && text.size() <= max_dump_bytes; block = next()) text += block;
      read_document(entry->source, text);
      block = {};
    }
    for (; !block.empty(); block = next()) entry->scanner->feed(block);
    entry->scanner->finish();
    entry->scanner.reset();
    ++revision;
  }

  // The conclusion points into the state, which therefore stays here.
  auto judge(const auto& use) const {
    AttributionState state{rules.compiled(), given};
    std::vector<const Event*> events = store.events();
    for (const auto& [name, entry] : sources) {
      state.sources.push_back(&entry.source);
      if (entry.scanner) std::ranges::copy(entry.scanner->reader().unfinished(), std::back_inserter(events));
    }
    identify_attempt(state, events);
    place_on_hosts(state);
    place_in_time(state);
    add_hang_events(state);
    date_job_events(state);
    date_host_events(state);
    draw_edges_within_job(state);
    draw_edges_from_hosts(state);
    draw_edges_by_rules(state);
    Conclusion conclusion = find_roots(state);
    assign_blame(state, conclusion);
    return use(state, conclusion);
  }
};

Analysis::Analysis(RuleSet rules, AttemptScope scope)
    : state_(std::make_unique<State>(State{std::move(rules), {std::move(scope)}, {}, EventStore()})) {}
Analysis::Analysis(Analysis&&) noexcept = default;
Analysis& Analysis::operator=(Analysis&&) noexcept = default;
Analysis::~Analysis() = default;

void Analysis::add_path(const std::string& path) {
  visit_logs(path, {std::bind_front(&State::read, state_.get()),
                    std::bind_front(&State::note_unreadable, state_.get()), state_->check});
}

void Analysis::add_text(const std::string& name, std::string_view text, const std::string& host) {
  state_->add(name, text, host, true);
}
void Analysis::append(const std::string& name, std::string_view chunk, const std::string& host) {
  state_->add(name, chunk, host, false);
}
void Analysis::add_fact(const std::string& name, const Fact& fact, const std::string& host) {
  const Rule* rule = state_->rules.compiled().named(fact.rule);
  if (rule == nullptr) throw std::logic_error("there is no rule " + fact.rule);
  State::OpenSource* entry = state_->open(name, host);
  if (entry == nullptr) return;
  entry->source.has_text = true;
  state_->store.add({.rule = rule,
                     .source = &entry->source,
                     .line = ++entry->facts,
                     .text = fact.text,
                     .host = fact.host,
                     .peer = fact.peer,
                     .device = fact.device,
                     .detail = fact.detail,
                     .rank = fact.rank,
                     .pid = fact.pid,
                     .xid = rule->means_xid});
  ++state_->revision;
}

void Analysis::end_source(const std::string& name) { state_->add(name, "", "", true); }
void Analysis::add_unreadable(const std::string& name, const std::string& reason) {
  state_->note_unreadable(name, reason);
}

void Analysis::add_unreadable_dump(const std::string& name, const std::string& reason) {
  state_->given.dumps.add_unread(name);
  add_unreadable(name, reason);
}

void Analysis::set_outcome(JobOutcome outcome) {
  const auto known = outcome == JobOutcome::unknown ? std::nullopt : std::optional(outcome);
  if (std::exchange(state_->given.outcome, known) != known) ++state_->revision;
}

void Analysis::set_clock(const std::string& host, const HostClock& clock) {
  if (state_->given.clocks.insert_or_assign(host, clock).second) ++state_->revision;
}

void Analysis::add_address(const std::string& address, const std::string& host) {
  if (state_->given.addresses.emplace(address, host).second) ++state_->revision;
}

void Analysis::on_progress(std::function<void()> check) {
  if (check) state_->check = std::move(check);
}

void Analysis::forget_hang() {
  state_->given.dumps = {};
  for (auto& [name, entry] : state_->sources) entry.source.ras.reset();
  ++state_->revision;
}

const FailureSigns& Analysis::signs() const {
  if (std::exchange(state_->judged_revision, state_->revision) != state_->revision)
    state_->signs = state_->judge(signs_in);
  return state_->signs;
}

Attribution Analysis::attribution(const Topology& map) const {
  bool is_partial = !state_->unreadable.empty();
  Attribution result = state_->judge([&](const AttributionState& state, const Conclusion& conclusion) {
    Attribution reported = report_on(state, conclusion);
    if (!map.empty()) name_shared_switch(state, map, reported);
    is_partial |= reported.domain == FaultDomain::unattributed && lacks_host_logs(state);
    return reported;
  });
  for (const auto& [name, reason] : state_->unreadable) result.unreadable.push_back({name, reason});
  // A host whose log was read and is quiet is evidence too.
  const bool has_text = std::ranges::any_of(state_->sources, [](const auto& entry) {
    return entry.second.source.has_text || !entry.second.source.given_host.empty();
  });
  if (has_text) result.evidence_status = is_partial ? EvidenceStatus::partial : EvidenceStatus::complete;
  if (!has_text && result.domain == FaultDomain::none) result.summary = "There were no logs to read.";
  if (state_->store.thinned())
    result.notices.emplace_back(
        "So many lines matched that the oldest of the commonest kinds were left out, and counts are too "
        "low.");
  return result;
}

}  // namespace mndiag::attribution
