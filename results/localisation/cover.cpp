#include "results/localisation/cover.hpp"

#include <algorithm>
#include <cmath>
#include <queue>
#include <set>

namespace mndiag::localisation {
namespace {

// Gains closer than this are a tie. Noise favours the wrong one of two parts by more once in 30,000 times.
constexpr double tie_margin = 8;
// A choice that rests on so few trials may be an accident of the greedy order, and is tried without.
constexpr std::size_t few_trials = 12;
// Each such try repeats the whole search.
constexpr std::size_t most_second_tries = 8;
// A rival explains nearly all that a choice does, so it lies on the path of one of any few of its trials.
constexpr std::size_t paths_searched_for_rivals = 8;

// A choice cannot claim another's trial that is this many spreads odder than its own mean.
constexpr double reach_in_oddness = 2.5;

using Cover = std::vector<Choice>;

bool overlap(const Fit& one, const Fit& other) {
  return std::ranges::find_first_of(one.explained, other.explained) != one.explained.end();
}

bool has_suspect(const Cover& cover, std::size_t suspect) {
  return std::ranges::find(cover, suspect, &Choice::suspect) != cover.end();
}

void mark(std::vector<bool>& taken, const Fit& fit) {
  for (const auto position : fit.explained) taken[position] = true;
}

void take_shared(Fit& fit, const Positions& reach, std::vector<bool>& given) {
  std::ranges::copy_if(reach, std::back_inserter(fit.explained),
                       [&](auto position) { return !given[position]; });
  mark(given, fit);
}

// Counts the choices that could explain each observation.
class Claims {
 public:
  explicit Claims(std::size_t observations) : counts_(observations), claimed_(observations) {}

  void add(const Positions& reach) {
    for (const auto position : reach) claimed_[position] = ++counts_[position] > 0;
  }
  void remove(const Positions& reach) {
    for (const auto position : reach) claimed_[position] = --counts_[position] > 0;
  }
  std::vector<bool> of_others(const Positions& own_reach) const {
    std::vector<bool> claimed = claimed_;
    for (const auto position : own_reach) claimed[position] = counts_[position] > 1;
    return claimed;
  }

 private:
  std::vector<int> counts_;
  std::vector<bool> claimed_;
};

class CoverSearch {
 public:
  CoverSearch(const Lineup& suspects, const GradedTrials& evidence)
      : suspects_(suspects),
        evidence_(evidence),
        // More trials give noise more chances. One clearly odd trial always pays for a cause.
        cause_charge_(std::clamp(std::log(static_cast<double>(evidence.size())) - 1, 3.0, 12.0)) {
    const std::vector<bool> none_taken(evidence.size());
    for (std::size_t suspect = 0; suspect < suspects.size(); ++suspect) {
      const Fit alone = fit(suspect, none_taken);
      if (alone.net_gain > cause_charge_) queue_.emplace(alone.gain, suspect);
    }
  }

  std::vector<Rivals> run() const {
    std::vector<Cover> ties;
    const Cover cover = improve(greedy({}), ties);
    Claims claims{evidence_.size()};
    std::vector<Positions> reaches;
    for (const Choice& choice : cover) claims.add(reaches.emplace_back(reach_of(choice)));
    const auto needed = drop_redundant(cover, reaches, claims);
    std::vector<Rivals> result;
    std::vector<bool> given(evidence_.size());
    for (const std::size_t at : needed) {
      Rivals& rivals = result.emplace_back(rivals_of(cover[at].suspect, claims.of_others(reaches[at])));
      mark(given, rivals.front().fit);
      for (const Cover& tie : ties) {
        if (cover[at].fit.share == 1 || tie.size() <= cover.size()) add_replacements(rivals, tie);
      }
    }
    for (std::size_t at = 0; at < needed.size(); ++at) {
      take_shared(result[at].front().fit, reaches[needed[at]], given);
    }
    return result;
  }

 private:
  Fit fit(std::size_t suspect, const std::vector<bool>& taken) const { return suspects_.fit(suspect, taken); }

  // A gain falls as others take its trials, so a suspect is weighed again only when it comes to the top.
  Cover greedy(std::optional<std::size_t> banned) const {
    Cover cover;
    std::vector<bool> taken(evidence_.size());
    for (auto queue = queue_; !queue.empty();) {
      const std::size_t suspect = queue.top().second;
      queue.pop();
      if (suspect == banned) continue;
      Fit now = fit(suspect, taken);
      if (now.net_gain <= cause_charge_) continue;
      if (!queue.empty() && now.gain < queue.top().first) {
        queue.emplace(now.gain, suspect);
        continue;
      }
      mark(taken, now);
      cover.push_back({suspect, std::move(now)});
    }
    return cover;
  }

  // A cause costs more than a tie and less than a failure: of two covers of the same trials the smaller wins
  // outright, and none gains by leaving a failure out.
  static double worth(const Cover& cover) {
    double total = 0;
    for (const Choice& choice : cover) total += choice.fit.gain - (tie_margin + 1);
    return total;
  }

  // Also collects the other covers that are as good as the one it returns.
  Cover improve(Cover best, std::vector<Cover>& ties) const {
    std::set<std::size_t> tried;
    const auto is_doubtful = [&](const Choice& choice) {
      return (choice.fit.explained.size() <= few_trials || choice.fit.share < 1) &&
             !tried.contains(choice.suspect);
    };
    while ((best.size() > 1 || (best.size() == 1 && best[0].fit.share < 1)) &&
           tried.size() < most_second_tries) {
      const auto doubtful = std::ranges::find_if(best, is_doubtful);
      if (doubtful == best.end()) break;
      tried.insert(doubtful->suspect);
      Cover other = greedy(doubtful->suspect);
      if (worth(other) > worth(best)) std::swap(other, best);
      ties.push_back(std::move(other));
    }
    std::erase_if(ties, [&](const Cover& tie) { return worth(tie) < worth(best) - tie_margin; });
    return best;
  }

  // All that the choice could explain, whether or not another took it first.
  Positions reach_of(const Choice& choice) const {
    Positions reach = fit(choice.suspect, std::vector<bool>(evidence_.size())).explained;
    double total = 0;
    for (const auto position : choice.fit.explained) total += evidence_[position].oddness;
    const double oddest = total / static_cast<double>(choice.fit.explained.size()) + reach_in_oddness;
    std::erase_if(reach, [&](auto position) { return evidence_[position].oddness > oddest; });
    reach.insert(reach.end(), choice.fit.explained.begin(), choice.fit.explained.end());
    std::ranges::sort(reach);
    reach.erase(std::unique(reach.begin(), reach.end()), reach.end());
    return reach;
  }

  // Returns the positions in the cover of the choices that the others cannot do without.
  std::vector<std::size_t> drop_redundant(const Cover& cover, const std::vector<Positions>& reaches,
                                          Claims& claims) const {
    std::vector<std::size_t> needed;
    for (std::size_t at = 0; at < cover.size(); ++at) {
      if (fit(cover[at].suspect, claims.of_others(reaches[at])).net_gain > cause_charge_) {
        needed.push_back(at);
      } else {
        claims.remove(reaches[at]);
      }
    }
    return needed;
  }

  // Judges by the trials that no other choice could explain, since only those speak for this one.
  Rivals rivals_of(std::size_t chosen, const std::vector<bool>& taken) const {
    const Choice choice{chosen, fit(chosen, taken)};
    const Positions& explained = choice.fit.explained;
    std::set<std::size_t> nearby;
    for (std::size_t at = 0; at < explained.size(); at += 1 + explained.size() / paths_searched_for_rivals) {
      for (const auto suspect : suspects_.on_path_of(explained[at])) nearby.insert(suspect);
    }
    nearby.erase(choice.suspect);
    const double least_gain = std::max(0.0, choice.fit.gain - choice.fit.doubtful_gain - tie_margin);
    Rivals rivals{choice};
    for (const std::size_t suspect : nearby) {
      Fit rival = fit(suspect, taken);
      if (rival.gain > least_gain) rivals.push_back({suspect, std::move(rival)});
    }
    return rivals;
  }

  // A cover that does without the choice divides its trials differently: those parts are rivals too.
  static void add_replacements(Rivals& rivals, const Cover& tie) {
    if (rivals.front().fit.explained.size() > few_trials || has_suspect(tie, rivals.front().suspect)) return;
    for (const Choice& other : tie) {
      if (overlap(rivals.front().fit, other.fit) && !has_suspect(rivals, other.suspect))
        rivals.push_back(other);
    }
  }

  const Lineup& suspects_;
  const GradedTrials& evidence_;
  double cause_charge_;
  std::priority_queue<std::pair<double, std::size_t>> queue_;
};

}  // namespace

std::vector<Rivals> find_cover(const Lineup& suspects, const GradedTrials& evidence) {
  if (suspects.size() == 0) return {};
  return CoverSearch{suspects, evidence}.run();
}

}  // namespace mndiag::localisation
