// Chooses among the causes that are left, and says who is responsible.
#include <algorithm>

#include "results/attribution/inquiry.hpp"

namespace mndiag {
namespace {

constexpr double same_moment_s = 30;  // Clocks cannot be trusted to order what is closer than this.
constexpr double much_later_s = 300;
constexpr int hardware_precedence = 8;

class Contest {
 public:
  explicit Contest(Inquiry& inquiry) {
    for (Clue& clue : inquiry.clues) {
      if (clue.live() && clue.is_cause()) left_.push_back(&clue);
    }
  }

  [[nodiscard]] const std::vector<Clue*>& left() const { return left_; }

  void drop(std::string_view why, const auto& loses) {
    std::erase_if(left_, [&](Clue* clue) {
      if (!loses(*clue)) return false;
      clue->set_aside(clue->firm() || clue->support == Support::weak ? ClueStanding::consequence
                                                                     : ClueStanding::unsupported,
                      why);
      return true;
    });
  }

  void keep_best(std::string_view why, const auto& merit) {
    const auto best = merit(*std::ranges::max(left_, {}, [&](const Clue* clue) { return merit(*clue); }));
    drop(why, [&](const Clue& clue) { return merit(clue) < best; });
  }

  // Null if none of those that count has a time.
  [[nodiscard]] const Clue* earliest(const auto& counts) const {
    const Clue* first = nullptr;
    for (const Clue* clue : left_) {
      if (clue->time && counts(*clue) && (first == nullptr || *clue->time < *first->time)) first = clue;
    }
    return first;
  }

 private:
  std::vector<Clue*> left_;
};

// Two exceptions are alike if they are of one type.
std::pair<const Rule*, std::string_view> kind_of(const Clue& clue) {
  const std::string_view detail = clue.rule->yields ? std::string_view(clue.event->detail) : "";
  return {clue.rule, detail.substr(0, detail.find(':'))};
}

void drop_old_faults(Contest& contest) {
  const auto is_fresh = [](const Clue* clue) { return !clue->from_job() && clue->support == Support::full; };
  std::set<std::pair<std::string, std::string>> fresh;
  for (const Clue* clue : contest.left()) {
    if (is_fresh(clue)) fresh.emplace(clue->host, clue->rule->domain);
  }
  contest.drop("it is old, and a fault within the attempt fits", [&](const Clue& clue) {
    return clue.support == Support::strong_but_stale && !fresh.empty() &&
           !fresh.contains({clue.host, clue.rule->domain});
  });
}

void drop_latecomers(Contest& contest) {
  const Clue* first = contest.earliest([](const Clue& clue) { return clue.from_job() && clue.is_failure(); });
  if (first == nullptr) return;
  const double limit = *first->time + much_later_s;
  const bool is_own_doing = first->rule->yields;
  // A fault of the hardware may take minutes to be logged, but then the job's first error is not its own.
  contest.drop("the job had failed long before", [&](const Clue& clue) {
    return clue.time > limit && (is_own_doing || clue.from_job() || first->host != clue.host);
  });
}

// When a rank exits, the GPUs that were using its memory fault in a way that ends with their processes.
void drop_wake_of_an_exception(const Inquiry& inquiry, Contest& contest) {
  std::map<const LogSource*, const Clue*> first_in;
  std::map<std::string, bool> follows;
  for (const Clue& clue : inquiry.clues) {
    if (!clue.live() || !clue.is_failure()) continue;
    const Clue& first = *first_in.emplace(clue.event->source, &clue).first->second;
    const bool after_exception = first.is_cause() && first.rule->yields &&
                                 first.rule->domain == "application" && !first.host.empty() &&
                                 first.host != clue.host;
    follows.emplace(clue.host, true).first->second &= after_exception;
  }
  const auto onset = inquiry.times.onset;
  if (!onset || std::ranges::none_of(contest.left(), &Clue::from_job)) return;
  contest.drop("a rank on another host had failed first", [&](const Clue& clue) {
    return !clue.from_job() && clue.event->xid != 0 && !clue.rule->lasts && !clue.host.empty() &&
           follows[clue.host] && clue.time > *onset - same_moment_s;
  });
}

void drop_later_among_equals(Contest& contest) {
  if (const Clue* first = contest.earliest([](const Clue&) { return true; })) {
    contest.drop("another fault came clearly first", [&](const Clue& clue) {
      const bool may_be_shared =
          clue.rule->blame != Blame::one && clue.rule->domain == first->rule->domain &&
          (clue.rule->precedence < hardware_precedence || clue.rule->blame == Blame::each);
      return !may_be_shared && clue.time > *first->time + same_moment_s;
    });
  }
  // Within one log, the job's own errors are in order.
  std::map<const LogSource*, const Clue*> first_in;
  for (const Clue* clue : contest.left()) {
    if (clue->from_job() && clue->rule->precedence < 6) first_in.emplace(clue->event->source, clue);
  }
  contest.drop("another error came first", [&](const Clue& clue) {
    const auto first = first_in.find(clue.event->source);
    return first != first_in.end() && clue.from_job() && kind_of(clue) != kind_of(*first->second) &&
           clue.rule->blame != Blame::each;
  });
}

// The first on each host. A log's own order is the surest; between logs, the fuller line is the better.
std::map<std::string, const Clue*> first_on_each_host(const std::vector<Clue*>& clues) {
  std::map<std::string, const Clue*> firsts;
  for (const Clue* clue : clues) {
    const Clue*& first = firsts.emplace(clue->host, clue).first->second;
    const bool alike = clue->event->xid == first->event->xid && clue->rule->domain == first->rule->domain;
    if (alike && clue->rule != first->rule ? clue->rule->order < first->rule->order
                                           : clue->precedes(*first) || (clue->time && !first->time)) {
      first = clue;
    }
  }
  return firsts;
}

// For an error whose own line does not say where it happened.
std::string host_by_elimination(const Inquiry& inquiry, const Clue& cause) {
  std::set<std::string> exited;
  std::set<std::string> victims;
  for (const Clue& clue : inquiry.clues) {
    if (!clue.from_job() || clue.host.empty() || clue.standing > ClueStanding::consequence) continue;
    const Event& event = *clue.event;
    if (!clue.peer.empty() && clue.peer != clue.host) victims.insert(clue.host);
    if (event.timeout_s > 0) victims.insert(clue.host);
    const bool other_rank = event.rank && cause.event->rank && event.rank != cause.event->rank;
    if (event.exit > 0 && !other_rank) exited.insert(clue.host);
  }
  const bool had_victims = std::ranges::any_of(inquiry.clues, [&](const Clue& clue) {
    return clue.live() && clue.is_failure() && clue.host.empty() && clue.event->rank &&
           clue.event->rank != cause.event->rank && clue.event->timeout_s == 0;
  });
  const auto& named = inquiry.named_by_peers;
  if (named.size() == 1 && cause.rule->domain != "launch" && !is_address(*named.begin()) &&
      !victims.contains(*named.begin()))
    return *named.begin();
  return exited.size() == 1 && !cause.rule->hearsay && !cause.event->relayed && !had_victims &&
                 !victims.contains(*exited.begin())
             ? *exited.begin()
             : "";
}

void assign_blame(const Inquiry& inquiry, Conclusion& conclusion) {
  std::set<std::string> hosts;
  std::set<std::pair<std::optional<int>, std::optional<int>>> unplaced;
  for (const Clue* clue : conclusion.causes) {
    const Event& event = *clue->event;
    if (!clue->host.empty()) hosts.insert(clue->host);
    if (clue->host.empty() && (event.rank || event.task))
      unplaced.emplace(event.rank, event.rank ? std::nullopt : event.task);
  }
  const Clue& cause = *conclusion.causes.front();
  const bool many_unlabelled = !cause.event->rank && !cause.event->task && cause.event->count > 2;
  if (hosts.empty() && unplaced.size() <= 1 && !many_unlabelled && cause.rule->blame != Blame::none &&
      cause.peer.empty()) {
    if (const auto host = host_by_elimination(inquiry, cause); !host.empty()) hosts.insert(host);
    unplaced.clear();
  }
  const Blame blame = cause.rule->blame;
  const bool is_sole = hosts.size() == 1 && (unplaced.empty() || blame == Blame::one);
  const bool is_doubtful = blame == Blame::named && is_sole && hosts != inquiry.named_by_peers;
  if (is_doubtful) {
    conclusion.suspects = inquiry.named_by_peers;
    conclusion.suspects.insert(*hosts.begin());
    return;
  }
  if (blame == Blame::each || (blame != Blame::none && is_sole)) conclusion.nodes = hosts;
  const bool may_be_local =
      blame != Blame::none || (cause.from_job() && cause.rule->sub_domain == "hardware");
  if (conclusion.nodes.empty() && may_be_local && cause.rule->sub_domain != "application")
    conclusion.suspects = hosts;
  if (hosts.empty() && !cause.is_cancellation()) conclusion.suspects = inquiry.named_by_peers;
  if (hosts.empty() && !cause.peer.empty()) conclusion.suspects = {cause.peer};
}

// The ranks that time out were waiting, perhaps for one that had enqueued less.
void suspect_laggards(const Inquiry& inquiry, std::set<std::string>& suspects) {
  std::map<double, std::set<std::string>> by_place;
  for (const Clue& clue : inquiry.clues) {
    if (clue.live() && clue.is_failure() && clue.event->least_value)
      by_place[*clue.event->least_value].insert(clue.host);
  }
  if (by_place.size() > 1 && by_place.begin()->second.size() == 1)
    suspects.insert(*by_place.begin()->second.begin());
}

std::set<std::string> suspects_without_cause(const Inquiry& inquiry) {
  std::set<std::string> suspects = inquiry.named_by_peers;
  suspect_laggards(inquiry, suspects);
  for (const Clue& clue : inquiry.clues) {
    const bool local_trouble =
        clue.live() && clue.is_trouble() && std::ranges::count(clue.rule->supports, "gpu") > 0;
    if (local_trouble || clue.standing == ClueStanding::unsupported) suspects.insert(clue.host);
  }
  suspects.erase("");
  return suspects;
}

bool has_ended_badly(const Inquiry& inquiry) {
  return inquiry.failed || inquiry.given.outcome == JobOutcome::hung;
}

}  // namespace

Conclusion conclude(Inquiry& inquiry) {
  Conclusion conclusion;
  Contest contest(inquiry);
  if (inquiry.given.outcome == JobOutcome::running && !inquiry.failed)
    contest.drop("the job is running", [](const Clue& clue) { return !clue.firm(); });
  if (contest.left().empty()) {
    if (has_ended_badly(inquiry)) conclusion.suspects = suspects_without_cause(inquiry);
    return conclusion;
  }
  contest.keep_best("another cause is tied to the job more surely",
                    [](const Clue& clue) { return std::pair(clue.firm(), clue.support != Support::none); });
  drop_old_faults(contest);
  drop_latecomers(contest);
  drop_wake_of_an_exception(inquiry, contest);
  contest.keep_best("a cause of higher precedence fits",
                    [](const Clue& clue) { return clue.rule->precedence; });
  contest.keep_best("another cause is tied to the job more surely",
                    [](const Clue& clue) { return clue.support; });
  drop_later_among_equals(contest);

  auto firsts = first_on_each_host(contest.left());
  // A line whose host is unknown is taken for a copy of a like one whose host is known.
  if (const auto unplaced = firsts.find("");
      unplaced != firsts.end() && std::ranges::any_of(firsts, [&](const auto& entry) {
        return !entry.first.empty() && entry.second->rule->domain == unplaced->second->rule->domain;
      })) {
    firsts.erase(unplaced);
  }
  std::vector<const Clue*> fitting;
  for (const auto& [host, clue] : firsts) fitting.push_back(clue);
  const Clue* root = std::ranges::min(fitting, {}, [](const Clue* clue) {
    return std::tuple(clue->rule->order, !clue->time, clue->time, clue);
  });
  const bool are_one = std::ranges::all_of(fitting, [&](const Clue* clue) {
    return clue->rule->domain == root->rule->domain && clue->rule->blame != Blame::one;
  });
  conclusion.causes = {root};
  if (fitting.size() > 1 && !are_one) {
    conclusion.causes = conclusion.rivals = fitting;
    for (const Clue* clue : fitting) {
      if (!clue->host.empty()) conclusion.suspects.insert(clue->host);
    }
    return conclusion;
  }
  contest.drop("another fault on that host came first", [&](const Clue& clue) {
    return clue.rule->domain != root->rule->domain ||
           clue.event->xid != firsts.emplace(clue.host, root).first->second->event->xid;
  });
  for (const Clue* clue : contest.left()) {
    if (clue != root) conclusion.causes.push_back(clue);
  }
  assign_blame(inquiry, conclusion);
  return conclusion;
}

}  // namespace mndiag
