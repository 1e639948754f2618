#include "results/attribution/matching/line_reader.hpp"

#include <algorithm>
#include <utility>

#include "results/model/failure.hpp"
#include "results/model/regex.hpp"
#include "results/model/text.hpp"

namespace mndiag::attribution {
namespace {

constexpr std::size_t longest_piece = 8192;
constexpr std::size_t most_job_rows = 20'000;
constexpr std::size_t most_awaiting = 64;
constexpr std::uint64_t headless_rows = 30;
constexpr std::uint64_t most_breaks_in_a_row = 4;

// A carriage return redraws a line, and a crash leaves runs of zero bytes: both part one message from the
// next.
std::vector<std::string_view> pieces_of(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (line.find('\r') == std::string_view::npos && line.find('\0') == std::string_view::npos) return {line};
  return words(line, std::string_view("\r\0", 2));
}

std::vector<std::string> hosts_in(const std::string& pattern) {
  try {
    return expand_node_list(pattern);
  } catch (const CannotProceed&) {
    return {""};
  }
}

std::string with_plain_spaces(std::string_view line) {
  static const RE2 space(for_re2(no_break_space), RE2::Latin1);
  std::string plain(line);
  RE2::GlobalReplace(&plain, space, " ");
  return plain;
}

bool ends_a_traceback(const Event& event, const LinePrefix& prefix, bool is_relayed) {
  return event.rule->at_start || prefix.message.starts_with("OSError: ") ||
         (is_relayed && contains(prefix.message, "Error: "));
}

}  // namespace

void LineReader::read(std::string_view line, std::uint64_t number) {
  if (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
  std::string plain;
  if (contains(line, no_break_space)) {
    met_no_break_spaces_ = true;
    line = plain = with_plain_spaces(line);
  }

  const auto unwrapped = line_from_json(line);
  for (std::string_view piece : pieces_of(unwrapped ? *unwrapped : line)) {
    if (read_job_table(piece, number)) continue;
    while (piece.size() > longest_piece) {
      const std::size_t keyword = rules_.finder.find(piece);
      if (keyword == std::string_view::npos) break;
      piece.remove_prefix(keyword - std::min(keyword, longest_piece / 4));
      read_piece(piece.substr(0, longest_piece), number);
      piece.remove_prefix(piece.size() <= longest_piece ? piece.size() : longest_piece * 3 / 4);
    }
    read_piece(piece.substr(0, longest_piece), number);
  }
}

void LineReader::glance(std::string_view line, std::uint64_t number) {
  if (!awaiting_.empty() || contains(line, no_break_space)) return read(line, number);
  const auto unwrapped = line_from_json(line);
  for (const auto piece : pieces_of(unwrapped ? *unwrapped : line)) {
    LinePrefix prefix = parse_prefix(piece);
    minutes_.complete(prefix, number);
    note_prefix(prefix, number);
    auto event = match_without_keywords(rules_, piece, prefix);
    if (event) locate(*event, number);
    event ? accept(std::move(*event)) : note_progress(piece, prefix, number);
  }
}

bool LineReader::read_job_table(std::string_view line, std::uint64_t number) {
  if (table_ && (table_->read_ruler(line) || continue_job_row(line, number))) return true;
  auto row = table_                    ? table_->read_row(line)
             : number <= headless_rows ? read_headless_row(line)
                                       : std::nullopt;
  // A row that makes no sense does not end the table.
  if (row || (table_ && table_->begins_row(line))) {
    if (table_ && table_->lacks_cells(line)) broken_row_ = BrokenRow{std::string(line), number};
    add_job_row(std::move(row), number);
    return true;
  }
  if (table_ && line.starts_with('|')) return true;
  if (broken_row_) return false;
  const bool may_be_header = contains(line, "Job") || contains(line, "JOB") || contains(line, "jobid");
  table_ = may_be_header ? JobTable::from_header(line) : std::nullopt;
  return table_.has_value();
}

// A job's name may hold line breaks.
bool LineReader::continue_job_row(std::string_view line, std::uint64_t number) {
  auto broken = std::exchange(broken_row_, std::nullopt);
  if (!broken || number > broken->number + most_breaks_in_a_row || table_->read_row(line)) return false;
  broken->text += " " + std::string(line);
  if (table_->lacks_cells(broken->text)) {
    broken_row_ = std::move(broken);
    return false;
  }
  auto row = table_->read_row(broken->text);
  if (!row) return false;
  if (!source_.job_rows.empty() && source_.job_rows.back().line == broken->number)
    source_.job_rows.pop_back();
  if (source_.unread_job_row == broken->number) source_.unread_job_row = 0;
  add_job_row(std::move(row), broken->number);
  return true;
}

void LineReader::add_job_row(std::optional<JobRow> row, std::uint64_t number) {
  ++revision_;
  if (!row) {
    if (source_.unread_job_row == 0) source_.unread_job_row = number;
    return;
  }
  row->line = number;
  append_row(source_.job_rows, std::move(*row));
  if (source_.job_rows.size() > most_job_rows) source_.job_rows.pop_front();
}

void LineReader::read_piece(std::string_view line, std::uint64_t number) {
  LinePrefix prefix = parse_prefix(line);
  minutes_.complete(prefix, number);
  note_prefix(prefix, number);
  offer_details(line, prefix);
  if (read_ras_report(prefix.message, number)) return;
  LineMatch match = match_piece(line, prefix, number);
  if (fragment_ && !match.event && prefix.task == fragment_->task && complete_fragment(prefix.message))
    return;
  drop_fragment();
  if (match.event) locate(*match.event, number);
  if (match.implied) {
    locate(*match.implied, number);
    accept(std::move(*match.implied));
  }
  if (match.event && ends_a_traceback(*match.event, prefix, tracebacks_.is_relayed(number)) &&
      !tracebacks_.end_with(*match.event))
    return;
  if (!match.event) note_progress(line, prefix, number);
  if (match.cut_short) {
    fragment_ = Fragment{std::string(line), number, prefix.task, std::move(match.event)};
  } else if (match.event) {
    accept(std::move(*match.event));
  }
}

bool LineReader::read_ras_report(std::string_view message, std::uint64_t number) {
  if (!source_.ras && !contains(message, "ommunicator") && !contains(message, "considered dead"))
    return false;
  if (!source_.ras) source_.ras = std::make_unique<RasReport>();
  const bool belongs = source_.ras->read_line(message, number);
  revision_ += belongs ? 1 : 0;
  return belongs;
}

LineMatch LineReader::match_piece(std::string_view line, LinePrefix prefix, std::uint64_t number) {
  tracebacks_.note_line(line, prefix, number);
  LineMatch match = match_line(rules_, line, prefix);
  prefix.message = tracebacks_.without_margin(line, number);
  return match.event || prefix.message.empty() ? match : match_line(rules_, line, prefix);
}

void LineReader::note_prefix(const LinePrefix& prefix, std::uint64_t number) {
  if (prefix.from_syslog && !prefix.host.empty() && source_.header_hosts.size() < 2) {
    source_.header_hosts.emplace(prefix.host.substr(0, 255));
  }
  if (prefix.stamp.uptime) source_.last_uptime = prefix.stamp.uptime;
  if (!prefix.stamp.wall) return;
  source_.last_dated = {number, prefix.stamp};
  if (prefix.stamp.has_year) source_.last_with_year = prefix.stamp;
  if (source_.first_dated.line == 0) source_.first_dated = source_.last_dated;
}

void LineReader::note_progress(std::string_view line, const LinePrefix& prefix, std::uint64_t number) {
  if (prefix.from_syslog || prefix.stamp.uptime || prefix.by_the_minute ||
      progress_rule(rules_, line) == nullptr)
    return;
  source_.last_progress = {number, prefix.stamp};
  ++source_.stretches;
}

void LineReader::offer_details(std::string_view line, const LinePrefix& prefix) {
  for (auto waiting = awaiting_.begin(); waiting != awaiting_.end();) {
    // Lines of other tasks come in between, but not for ever.
    const bool same_task = prefix.task == waiting->event.task;
    if (same_task)
      std::erase_if(waiting->details,
                    [&](const Pattern* detail) { return capture_into(waiting->event, *detail, line); });
    waiting->lines_left -= same_task ? static_cast<int>(most_awaiting) : 1;
    if (!waiting->details.empty() && waiting->lines_left > 0) {
      ++waiting;
      continue;
    }
    store(std::move(waiting->event));
    waiting = awaiting_.erase(waiting);
  }
}

// A line is split between words or within one.
bool LineReader::complete_fragment(std::string_view continuation) {
  for (const char* joint : {"", " "}) {
    const std::string line = fragment_->text + joint + std::string(continuation);
    LineMatch match = match_line(rules_, line, parse_prefix(line));
    // Two lines that each say nothing must not add up to a fault by a pattern's ".*".
    if (match.cut_short || !match.event ||
        (match.event->xid == 0 && match.event->rule->role == RuleRole::cause))
      continue;
    locate(*match.event, fragment_->number);
    fragment_.reset();
    accept(std::move(*match.event));
    return true;
  }
  return false;
}

void LineReader::drop_fragment() {
  if (fragment_ && fragment_->event) accept(std::move(*fragment_->event));
  fragment_.reset();
}

void LineReader::locate(Event& event, std::uint64_t number) {
  const RuleRole role = event.rule->role;
  if (role == RuleRole::heading && !event.host.empty()) heading_host_ = event.host;
  if (role == RuleRole::heading) heading_device_ = event.device;
  if (role == RuleRole::completion || role == RuleRole::restart || role == RuleRole::boot)
    ++source_.stretches;
  if (event.host.empty() && !event.rule->hearsay) event.host = heading_host_;
  if (event.device.empty() && (event.rule->domain == "network" || event.rule->means_xid != 0))
    event.device = heading_device_;
  event.source = &source_;
  event.line = number;
  event.stretch = source_.stretches;
  ++revision_;
}

void LineReader::accept(Event event) {
  const Rule& rule = *event.rule;
  if (rule.details.empty() || awaiting_.size() == most_awaiting) return store(std::move(event));
  Awaiting waiting{std::move(event), {}, rule.within * static_cast<int>(most_awaiting)};
  for (const auto& detail : rule.details) waiting.details.push_back(&detail);
  awaiting_.push_back(std::move(waiting));
}

void LineReader::store(Event event) {
  ++revision_;
  if (event.local_rank && !event.ranks) tracebacks_.note_summary(event);
  if (event.host.find_first_of("[,") == std::string::npos) return store_.add(std::move(event));
  for (const auto& host : hosts_in(std::exchange(event.host, ""))) {
    event.host = host;
    store_.add(event);
  }
}

void LineReader::finish() {
  drop_fragment();
  for (auto& waiting : awaiting_) store(std::move(waiting.event));
  awaiting_.clear();
}

std::vector<const Event*> LineReader::unfinished() const {
  std::vector<const Event*> events;
  for (const auto& waiting : awaiting_) events.push_back(&waiting.event);
  if (fragment_ && fragment_->event) events.push_back(&*fragment_->event);
  return events;
}

}  // namespace mndiag::attribution
