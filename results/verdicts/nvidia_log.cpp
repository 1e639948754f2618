#include "results/verdicts/nvidia_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "results/model/text.hpp"

namespace mndiag::verdicts {
namespace {

std::string short_host_name(std::string_view name) { return lower_case(name.substr(0, name.find('.'))); }

bool mentions_any(const std::string& text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases,
                             [lower = lower_case(text)](auto phrase) { return contains(lower, phrase); });
}

// These are what a healthy GPU says when another one, or the way to it, has failed.
bool is_about_a_peer(const std::string& text) {
  return mentions_any(text, {"remote process", "remote error", "remoteerror", "by peer", "peer gpu memory",
                             "connection closed"});
}

Finding finding_for(const std::string& errors) {
  if (mentions_any(errors, {"imex"}))
    return finding_of(FaultCode::imex_unavailable, errors + ". This is no verdict on the hardware");
  if (mentions_any(errors, {"cuda", "cublas"})) return finding_of(FaultCode::device_error, errors);
  if (mentions_any(errors, {"nccl"})) return finding_of(FaultCode::transfer_failed, errors);
  Finding finding = finding_of(FaultCode::device_error, errors);
  finding.topic = Topic::other;
  return finding;
}

}  // namespace

NvidiaLog::NvidiaLog(const RunRecords& evidence) : evidence_(evidence) {
  const Plan& plan = evidence.plan();
  if (plan.program.empty()) return;
  first_ranks_ = first_ranks_of(plan);
  for (std::size_t host = 0; host < plan.hosts.size(); ++host) {
    const PlannedHost& planned = plan.hosts[host];
    for (const auto& name : std::set{lower_case(planned.name), lower_case(planned.inventory.hostname),
                                     short_host_name(planned.inventory.hostname)})
      hosts_by_name_.emplace(name, host);
  }
  for (const auto& subject : evidence.subjects()) {
    for (const auto* logged : subject.all<record::Logged>())
      read(subject.rank, parse_mnub_message(logged->message));
  }
}

void NvidiaLog::read(int printer, const MnubMessage& message) {
  const auto rank = rank_named_by(message, printer);
  if (rank) reported_.insert(*rank);
  if (message.is_error) {
    auto& texts = (!rank                           ? unplaced_errors_
                   : is_about_a_peer(message.text) ? errors_about_peers_
                                                   : own_errors_)[rank.value_or(printer)];
    const std::string text = message.text.empty() ? "an error without a text" : printable(message.text);
    if (texts.size() < 5 && std::ranges::count(texts, text) == 0) texts.push_back(text);
    return;
  }
  // "RANK PERF G : RANK 0 : 2183234.5 GFlops stddev 1091777.5"
  const auto cells = words(message.text, " :");
  if (cells.size() < 7 || !message.text.starts_with("RANK PERF")) return;
  const auto measured = parse_integer(cells[4]).value_or(-1);
  const auto value = parse_real(cells[5]);
  if (!value || measured < 0 || measured >= first_ranks_.back()) return;
  rates_.push_back({.testcase = "nvidia_" + printable(cells[2]),
                    .from = evidence_.name(static_cast<int>(measured)),
                    .statistic = "mean",
                    .value = *value,
                    .unit = cells[6] == "GFlops" ? "GFLOP/s" : printable(cells[6])});
}

// The host and the position decide, as they do in DCGM. The rank serves where the host's name does not.
std::optional<int> NvidiaLog::rank_named_by(const MnubMessage& message, int printer) const {
  if (!message.rank) return std::nullopt;
  const bool is_rank = evidence_.is_rank(*message.rank);
  if (!message.position) return is_rank ? message.rank : std::nullopt;
  std::string name = lower_case(message.host);
  if (!hosts_by_name_.contains(name)) name = short_host_name(name);
  const bool is_unique = hosts_by_name_.count(name) == 1;
  if (!is_unique && *message.rank != printer) return std::nullopt;
  const std::size_t host = is_unique ? hosts_by_name_.find(name)->second : evidence_[printer].host_number;
  if (*message.position >= first_ranks_[host + 1] - first_ranks_[host]) return std::nullopt;
  return first_ranks_[host] + *message.position;
}

bool NvidiaLog::judge(Ledger& ledger, bool explained) const {
  if (evidence_.plan().program.empty()) return false;
  return explained || judge_endings(ledger, true) || blame_own_errors(ledger) ||
         suspect(ledger, unplaced_errors_,
                 "NVIDIA's mnubergemm logged an error that names no GPU of the run") ||
         judge_endings(ledger, false) ||
         suspect(ledger, errors_about_peers_, "a peer, or the way to it, failed");
}

bool NvidiaLog::blame_own_errors(Ledger& ledger) const {
  const auto is_like_first = [&](const auto& errors) { return errors.second == own_errors_.begin()->second; };
  if (own_errors_.size() > 1 && own_errors_.size() == evidence_.subjects().size() &&
      std::ranges::all_of(own_errors_, is_like_first))
    return suspect(ledger, own_errors_, "every GPU logged the same error, which points to a common cause");
  bool found = false;
  for (const auto& [rank, texts] : own_errors_) {
    if (ledger.is_excused(rank) || ledger.is_blamed(rank)) continue;
    ledger.enter({rank}, finding_for(join(texts, "; ")));
    found = true;
  }
  return found;
}

// A signal other than mpirun's or abort()'s is a rank's own. Any other bad end may follow from a peer's.
bool NvidiaLog::judge_endings(Ledger& ledger, bool by_signal) const {
  TextsByRank endings;
  for (const auto& subject : evidence_.subjects()) {
    const auto* ended = subject.first<record::ProgramEnded>();
    if (ended == nullptr || (ended->code == 0 && ended->signal == 0) ||
        errors_about_peers_.contains(subject.rank))
      continue;
    if (by_signal != (ended->signal != 0 && ended->signal != SIGTERM && ended->signal != SIGABRT)) continue;
    if (own_errors_.contains(subject.rank)) continue;
    endings[subject.rank] = {ended->signal != 0 ? fmt::format("was killed by signal {}", ended->signal)
                                                : fmt::format("exited with status {}", ended->code)};
  }
  if (endings.size() != 1)
    return own_errors_.empty() && suspect(ledger, endings, "NVIDIA's mnubergemm ended badly");
  const auto& [rank, how] = *endings.begin();
  ledger.enter({rank}, finding_of(FaultCode::crash,
                                  fmt::format("NVIDIA's mnubergemm {}, as rank {}", how.front(), rank)));
  return true;
}

bool NvidiaLog::suspect(Ledger& ledger, const TextsByRank& errors, std::string_view lead) const {
  if (errors.empty()) return false;
  Ranks ranks;
  for (const auto& entry : errors) ranks.push_back(entry.first);
  Finding finding =
      finding_of(FaultCode::device_error, fmt::format("{}: {}", lead, join(errors.begin()->second, "; ")),
                 Scope::ambiguous);
  finding.topic = Topic::other;
  ledger.enter(ranks, std::move(finding));
  return true;
}

void NvidiaLog::withhold_passes(std::vector<std::string>& reasons) const {
  if (evidence_.plan().program.empty()) return;
  for (int rank = 0; rank < std::ssize(reasons); ++rank) {
    if (reasons[rank].empty() && !reported_.contains(rank))
      reasons[rank] = "NVIDIA's mnubergemm never reported on it";
    for (const auto* errors : {&unplaced_errors_, &errors_about_peers_, &own_errors_}) {
      if (errors->contains(rank))
        reasons[rank] = "it logged an error that another's failure may explain: " + errors->at(rank).front();
    }
  }
}

void NvidiaLog::add_rates(Report& report) const {
  report.measurements.insert(report.measurements.end(), rates_.begin(), rates_.end());
}

}  // namespace mndiag::verdicts
