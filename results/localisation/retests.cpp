// Plans the measurements that confirm slow causes and separate candidates.
#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "results/localisation/graded_trials.hpp"
#include "results/localisation/localise.hpp"
#include "results/localisation/pair_picker.hpp"

namespace mndiag::localisation {
namespace {

// A cause that rests on this few pairs could be as many separate faults that happen to meet.
constexpr std::size_t few_pairs = 3;
// Each pair is measured at least twice, which shows the noise whatever is faulty.
constexpr std::size_t partners_per_side = 3;
constexpr std::size_t samples_per_side = 6;
constexpr std::size_t samples_per_odd_pair = 3;
constexpr std::size_t reference_pairs = 6;
constexpr std::size_t reference_samples = 12;

class RetestPlanner {
 public:
  RetestPlanner(std::span<const Place> places, std::span<const Trial> trials, std::span<const Cause> causes)
      : layout_(places),
        picker_(layout_, trials, causes),
        trials_(trials),
        causes_(causes),
        deficits_(trials.size()) {
    if (std::ranges::any_of(causes, &Cause::slow)) {
      for (const auto& seen : speed_evidence(places, trials)) deficits_[seen.trial] = seen.deficit;
    }
    for (std::size_t cause = 0; cause < causes.size(); ++cause) {
      if (causes[cause].trials.empty()) continue;
      causes[cause].slow ? plan_slow(cause) : plan_failed(cause);
    }
    plan_references();
  }

  // Repeats are spaced out, so that a burst of noise does not fall on all the samples of one pair.
  std::vector<Retest> retests() const {
    std::vector<std::pair<double, Retest>> timed;
    for (const auto& [key, wanted] : wanted_) {
      const Pair pair = key.second;
      for (std::size_t sample = 0; sample < wanted.samples; ++sample) {
        const double when = (static_cast<double>(sample) + 0.5) / static_cast<double>(wanted.samples);
        timed.emplace_back(when, Retest{pair.from, pair.to, wanted.like});
      }
    }
    std::ranges::stable_sort(timed, {}, [](const auto& entry) { return entry.first; });
    std::vector<Retest> ordered(timed.size());
    std::ranges::transform(timed, ordered.begin(), [](const auto& entry) { return entry.second; });
    return ordered;
  }

 private:
  struct Wanted {
    std::size_t like = 0;
    std::size_t samples = 0;
  };

  // A group, and whether the pair shares a host and a rack.
  using Kind = std::tuple<int, bool, bool>;

  Kind kind_of(std::size_t trial) const {
    return {trials_[trial].group, layout_.together(Tier::host, pair_of(trial)),
            layout_.together(Tier::rack, pair_of(trial))};
  }

  Pair pair_of(std::size_t trial) const { return {trials_[trial].from, trials_[trial].to}; }

  // Shares the samples among the pairs. Returns whether there were any.
  bool want(const std::vector<Pair>& pairs, std::size_t like, std::size_t samples) {
    for (const Pair pair : pairs) {
      Wanted& wanted = wanted_.try_emplace({trials_[like].group, pair}, Wanted{like}).first->second;
      wanted.samples = std::max(wanted.samples, (samples + pairs.size() - 1) / pairs.size());
    }
    return !pairs.empty();
  }

  // One trial for each of the cause's most telling pairs, up to one more than `few_pairs`.
  std::vector<std::size_t> odd_trials(std::size_t cause) const {
    std::vector<std::tuple<bool, double, int, Pair, std::size_t>> ranked;
    for (const std::size_t trial : causes_[cause].trials) {
      ranked.emplace_back(picker_.passes_other_cause(pair_of(trial), cause), -deficits_[trial],
                          trials_[trial].group, pair_of(trial), trial);
    }
    std::ranges::sort(ranked);
    std::set<Pair> seen;
    std::vector<std::size_t> chosen;
    for (const auto& [shared, deficit, group, pair, trial] : ranked) {
      if (seen.insert({std::min(pair.from, pair.to), std::max(pair.from, pair.to)}).second)
        chosen.push_back(trial);
      if (chosen.size() > few_pairs) break;
    }
    return chosen;
  }

  // The requests that test each candidate both ways and, if the evidence is thin, the ends of the odd pairs.
  template <typename Ask>
  void for_each_probe(std::size_t cause, std::span<const std::size_t> odd, Ask ask) const {
    const std::span<const int> everyone = layout_.all_ranks();
    const Pair like = pair_of(odd.front());
    for (const Part& part : causes_[cause].candidates) {
      const Ends ends = ends_of(layout_, part);
      const std::span<const int> far = ends.far.empty() ? everyone : ends.far;
      ask(PairRequest{ends.near, far, like, cause});
      ask(PairRequest{far, ends.near, like, cause});
    }
    if (odd.size() == 1 || odd.size() > few_pairs) return;
    for (const std::size_t trial : odd) {
      ask(PairRequest{layout_.ranks_of(Tier::device, trials_[trial].from), everyone, like, cause});
      ask(PairRequest{everyone, layout_.ranks_of(Tier::device, trials_[trial].to), like, cause});
    }
  }

  void plan_slow(std::size_t cause) {
    const auto odd = odd_trials(cause);
    const std::size_t like = odd.front();
    for (const std::size_t trial : odd) {
      want({pair_of(trial)}, trial, samples_per_odd_pair);
      needs_references_.try_emplace(kind_of(trial), trial);
    }
    for_each_probe(cause, odd, [&](PairRequest request) {
      request.count = partners_per_side;
      want(picker_.pick(request), like, samples_per_side);
    });
  }

  // References keep up with the suspects' samples, so that the normal rate stays easy to find among them.
  void plan_references() {
    std::map<Kind, std::size_t> samples;
    for (const auto& [key, wanted] : wanted_) samples[kind_of(wanted.like)] += wanted.samples;
    const auto& everyone = layout_.all_ranks();
    for (const auto& [kind, like] : needs_references_) {
      const auto pairs = picker_.pick({everyone, everyone, pair_of(like), std::nullopt, reference_pairs});
      want(pairs, like, std::max(reference_samples, samples[kind] / 2));
    }
  }

  // A failing retest takes long, so each question is asked once, and only of pairs that have not failed yet.
  void plan_failed(std::size_t cause) {
    const auto odd = odd_trials(cause);
    const bool ambiguous = causes_[cause].candidates.size() > 1;
    if (!ambiguous && (odd.size() == 1 || odd.size() > few_pairs)) return;
    const std::size_t like = odd.front();
    std::set<Pair> failed;
    for (const std::size_t trial : causes_[cause].trials) failed.insert(pair_of(trial));
    bool asked = false;
    for_each_probe(cause, odd, [&](PairRequest request) {
      request.allowed = [&](Pair pair) { return !failed.contains(pair); };
      asked = want(picker_.pick(request), like, 1) || asked;
    });
    // Passing probes clear their parts only if the failure is still there.
    if (asked) want({pair_of(like)}, like, 1);
  }

  Layout layout_;
  PairPicker picker_;
  std::span<const Trial> trials_;
  std::span<const Cause> causes_;
  std::vector<double> deficits_;
  std::map<std::pair<int, Pair>, Wanted> wanted_;
  std::map<Kind, std::size_t> needs_references_;
};

}  // namespace

std::vector<Retest> plan_retests(std::span<const Place> places, std::span<const Trial> trials,
                                 std::span<const Cause> causes) {
  return RetestPlanner{places, trials, causes}.retests();
}

}  // namespace mndiag::localisation
