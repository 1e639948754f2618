#include "orchestrator/run/traffic/agenda.hpp"

#include <algorithm>
#include <utility>

#include "orchestrator/run/traffic/rails.hpp"

namespace mndiag::traffic {

Agenda::Agenda(const Plan& plan, TrafficSettings settings, std::vector<Abilities> abilities, Emit emit,
               bool rails_are_separate, std::function<Clock::time_point()> now)
    : plan_(plan),
      settings_(std::move(settings)),
      routing_(plan, std::move(abilities)),
      emit_(std::move(emit)),
      scores_(plan, settings_, routing_, emit_),
      cases_(schedule_cases(plan, settings_, routing_, rails_are_separate, emit_)),
      rails_are_separate_(rails_are_separate),
      now_(std::move(now)) {
  if (rails_are_separate_) drop_crossings(0);
  announce_plan();
}

void Agenda::drop_crossings(std::size_t first_case) {
  for (std::size_t i = first_case; i < cases_.size(); ++i) {
    if (!traffic::keep_to_rails(cases_[i], routing_) || cases_[i].retest) continue;
    emit_(0, record::Waived{cases_[i].test.name, std::string(cases_[i].rounds.empty() ? "" : "some pairs: ") +
                                                     "no way leads from one rail to another"});
  }
}

void Agenda::keep_to_rails() {
  rails_are_separate_ = true;
  drop_crossings(position_);
  queue_.assign(current().rounds.begin(), current().rounds.end());
  empty_rounds_ = 0;
  announce_plan();
}

void Agenda::announce_plan() {
  std::vector<record::Planned> planned(first_ranks_of(plan_).back());
  for (const auto& scheduled : cases_) {
    for (const auto& round : scheduled.rounds) {
      for (const catalogue::Flow flow : round.flows) {
        ++planned[flow.from].sent;
        ++planned[flow.from].ends;
        if (flow.to >= 0) ++planned[flow.to].ends;
      }
    }
  }
  for (int rank = 0; rank < std::ssize(planned); ++rank) emit_(rank, planned[rank]);
}

std::optional<catalogue::Round> Agenda::next() {
  while (queue_.empty()) {
    end_pass();
    if (!start_pass()) return std::nullopt;
  }
  if (seconds_since(start_) > settings_.deadline_seconds) {
    emit_(0, record::Notice{"time_to_run ended the run before all was measured", true});
    close();
    return std::nullopt;
  }
  catalogue::Round round = std::move(queue_.front());
  queue_.pop_front();
  return round;
}

void Agenda::end_pass() {
  if (!pass_start_) return;
  Effort& effort = efforts_[position_];
  const double seconds = seconds_since(*std::exchange(pass_start_, std::nullopt));
  effort = {effort.passes + 1, effort.seconds + seconds, std::max(effort.longest_pass, seconds)};
  if (!current().repeats || empty_rounds_ >= current().rounds.size() || effort.seconds >= seconds_per_case())
    close_case(position_);
  if (lap_ != Lap::repeats) ++position_;
}

bool Agenda::start_pass() {
  while (lap_ != Lap::over) {
    if (position_ == cases_.size()) {
      next_lap();
    } else if (lap_ == Lap::repeats && !has_time_to_repeat()) {
      close_case(position_++);
    } else {
      scores_.turn_to(position_);
      queue_.assign(current().rounds.begin(), current().rounds.end());
      empty_rounds_ = 0;
      pass_start_ = now_();
      return true;
    }
  }
  return false;
}

double Agenda::seconds_per_case() const {
  return settings_.seconds_for_passes /
         static_cast<double>(settings_.uses_map ? cases_.size() : settings_.cases.size());
}

// What is left after that time is for the retests, which a repeat must not crowd out.
bool Agenda::has_time_to_repeat() const {
  const Effort& effort = efforts_[position_];
  return !effort.is_closed && seconds_so_far() + effort.longest_pass <= settings_.seconds_for_passes;
}

void Agenda::close_case(std::size_t number) {
  if (std::exchange(efforts_[number].is_closed, true)) return;
  scores_.turn_to(number);
  scores_.close_case(cases_[number]);
}

void Agenda::next_lap() {
  lap_ = lap_ == Lap::first_passes ? Lap::repeats : lap_ == Lap::repeats ? Lap::retests : Lap::over;
  if (lap_ == Lap::repeats) position_ = 0;
  if (lap_ != Lap::retests) return;
  const auto retests = schedule_retests(plan_, settings_, routing_, rails_are_separate_, scores_.transfers());
  cases_.insert(cases_.end(), retests.begin(), retests.end());
  efforts_.resize(cases_.size());
  if (rails_are_separate_) drop_crossings(position_);
  if (!retests.empty()) announce_plan();  // A suspect cannot pass until they are done.
}

void Agenda::close() {
  for (std::size_t number = 0; number < cases_.size(); ++number) close_case(number);
  lap_ = Lap::over;
  position_ = cases_.size();
  pass_start_.reset();
  queue_.clear();
}

// The first passes take as long as they take, and the repeats fill the time.
double Agenda::fraction_done() const {
  if (lap_ >= Lap::retests || position_ == cases_.size()) return 1;
  const double of_pass = current().rounds.empty() ? 1
                                                  : 1 - static_cast<double>(queue_.size()) /
                                                            static_cast<double>(current().rounds.size());
  const double of_first_passes =
      lap_ == Lap::repeats ? 1
                           : (static_cast<double>(position_) + of_pass) / static_cast<double>(cases_.size());
  const double of_time =
      settings_.seconds_for_passes > 0 ? seconds_so_far() / settings_.seconds_for_passes : 1;
  return std::clamp(std::min(of_first_passes, of_time), 0.0, 1.0);
}

std::string Agenda::step() const { return lap_ == Lap::retests ? "measuring suspects again" : "measuring"; }

}  // namespace mndiag::traffic
