#include "orchestrator/operations/attribute/hang_collection.hpp"

#include <fmt/format.h>

#include <set>

#include "orchestrator/run/questions.hpp"
#include "results/attribution/hangs/ras_report.hpp"

namespace mndiag::attribution {
namespace {

constexpr os::Seconds time_to_answer(15);
constexpr std::size_t dumps_in_an_answer = 16;  // One with a group of 16,384 ranks has 100 kB.

class HangCollector {
 public:
  HangCollector(run::Fleet& fleet, const HangQuestion& question) : fleet_(fleet), question_(question) {}

  HangEvidence collect() {
    auto answers = run::ask_every_host(fleet_, question_, time_to_answer);
    for (std::size_t host = 0; host < answers.size(); ++host) {
      if (answers[host].value) take_first(host, *answers[host].value);
    }
    while (ask_for_offered()) continue;
    for (auto& [rank, dump] : dumps_)
      found_.files.push_back(
          {hosts_[rank], fmt::format("dump-of-rank-{}", rank), std::move(dump.text), printable(dump.error)});
    char letter = 'a';
    for (auto& [silent, report] : reports_)
      found_.files.push_back({"", fmt::format("nccl-ras-{}", letter++), std::move(report)});

    for (std::size_t host = 0; host < answers.size() && !dumps_.empty(); ++host) {
      if (!answers[host].value)
        found_.files.push_back({"", fleet_.name(host) + ":dumps", "", "the host did not answer"});
    }
    return std::move(found_);
  }

 private:
  struct Offer {
    std::size_t host = 0;
    const std::string* prefix = nullptr;
    std::size_t hosts = 0;  // That see it.
  };

  void take_first(std::size_t host, HangAnswer& answer) {
    ++answering_;
    for (const LiveRank& live : answer.ranks) {
      hosts_[live.rank] = fleet_.name(host);
      found_.ranks[fleet_.name(host)].push_back(fact_about(live));
    }
    for (SentDump& dump : answer.dumps) dumps_[dump.rank] = std::move(dump);
    if (!answer.ras_report.empty()) take_report(std::move(answer.ras_report));
    std::set<int> seen;
    for (const DumpFiles& files : answer.offered) {
      for (const int rank : files.ranks) {
        if (!seen.insert(rank).second) continue;
        Offer& offer = offers_[rank];
        // This spreads the dumps over the hosts.
        if (offer.hosts++ == 0 || static_cast<std::size_t>(rank) % fleet_.size() == host)
          offer = {host, &files.prefix, offer.hosts};
      }
    }
  }

  // A host that is cut off calls all the others dead, so those that miss the fewest are kept.
  void take_report(std::string text) try {
    constexpr std::size_t most_reports = 8;
    RasReport report;
    if (RasReport::is_json(text)) report.read_json(text);
    for (const auto line : split(text, '\n')) report.read_line(line, 0);
    std::set<std::string> silent;
    for (const auto& process : report.unresponsive()) silent.insert(process.host);
    if (!reports_.empty() && silent.size() > reports_.begin()->first.size()) return;
    if (!reports_.empty() && silent.size() < reports_.begin()->first.size()) reports_.clear();
    if (reports_.size() < most_reports) reports_.emplace(std::move(silent), std::move(text));
  } catch (const MalformedData& error) {
    found_.files.push_back({"", "nccl-ras", "", error.what()});
  }

  // Returns whether there were any left.
  bool ask_for_offered() {
    std::vector<std::optional<HangQuestion>> questions(fleet_.size());
    bool asks = false;
    for (const auto& [rank, offer] : offers_) {
      auto& question = questions[offer.host];
      if (dumps_.contains(rank) || (question && question->wanted.size() == dumps_in_an_answer)) continue;
      if (!question) question = question_;
      question->wanted.push_back({*offer.prefix, {rank}});
      dumps_[rank] = {.rank = rank, .error = "its host did not send it"};
      if (offer.hosts == 1 && answering_ > 1)
        hosts_.emplace(rank, fleet_.name(offer.host));  // It is on that host's own disk.
      asks = true;
    }
    if (!asks) return false;
    for (auto& answer : run::ask_hosts(fleet_, questions, time_to_answer)) {
      if (!answer.value) continue;
      for (SentDump& dump : answer.value->dumps) dumps_[dump.rank] = std::move(dump);
    }
    return true;
  }

  run::Fleet& fleet_;
  const HangQuestion& question_;
  std::size_t answering_ = 0;
  std::map<int, std::string> hosts_;
  std::map<int, Offer> offers_;
  std::map<int, SentDump> dumps_;
  std::map<std::set<std::string>, std::string> reports_;  // By the hosts that they call unresponsive.
  HangEvidence found_;
};

}  // namespace

HangEvidence collect_hang_evidence(run::Fleet& fleet, const HangQuestion& question) {
  return HangCollector(fleet, question).collect();
}

}  // namespace mndiag::attribution
