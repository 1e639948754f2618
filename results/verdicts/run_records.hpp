#pragma once

#include <array>
#include <span>

#include "results/model/plan.hpp"
#include "results/model/records.hpp"

namespace mndiag::verdicts {

// One device of a run, and what was observed about it.
class Subject {
 public:
  int rank = 0;
  std::size_t host_number = 0;
  const PlannedHost* host = nullptr;
  const DeviceInfo* info = nullptr;

  void add(const Observation& observed) { observed_.at(observed.index()).push_back(&observed); }

  template <class T>
  [[nodiscard]] std::vector<const T*> all() const {
    std::vector<const T*> found;
    for (const auto* observed : of_kind<T>()) found.push_back(&std::get<T>(*observed));
    return found;
  }
  // Null if there is none.
  template <class T>
  [[nodiscard]] const T* first() const {
    return of_kind<T>().empty() ? nullptr : &std::get<T>(*of_kind<T>().front());
  }
  template <class T>
  [[nodiscard]] const T* last() const {
    return of_kind<T>().empty() ? nullptr : &std::get<T>(*of_kind<T>().back());
  }
  template <class T>
  [[nodiscard]] bool has() const {
    return !of_kind<T>().empty();
  }

 private:
  template <class T>
  [[nodiscard]] const std::vector<const Observation*>& of_kind() const {
    static const std::size_t index = Observation(T{}).index();
    return observed_.at(index);
  }

  std::array<std::vector<const Observation*>, std::variant_size_v<Observation>> observed_;
};

using Ranks = std::vector<int>;

// A run's records, sorted by device. It refers to the plan and the records that it was made from.
class RunRecords {
 public:
  RunRecords(const Plan& plan, std::span<const Record> records);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const std::vector<Subject>& subjects() const { return subjects_; }
  [[nodiscard]] const Subject& operator[](int rank) const { return subjects_.at(rank); }
  [[nodiscard]] bool is_rank(int rank) const {
    return rank >= 0 && rank < static_cast<int>(subjects_.size());
  }

  template <class Predicate>
  [[nodiscard]] Ranks where(const Predicate& predicate) const {
    Ranks ranks;
    for (const auto& subject : subjects_) {
      if (predicate(subject)) ranks.push_back(subject.rank);
    }
    return ranks;
  }
  [[nodiscard]] Ranks everyone() const {
    return where([](const Subject&) { return true; });
  }
  [[nodiscard]] std::vector<Ranks> by_host(const Ranks& ranks) const;

  // "node07=2".
  [[nodiscard]] std::string name(int rank) const;
  [[nodiscard]] std::vector<std::string> names(Ranks ranks) const;
  // "node07 GPU 2".
  [[nodiscard]] std::string describe(const Ranks& ranks) const;

 private:
  const Plan& plan_;
  std::vector<Subject> subjects_;
};

}  // namespace mndiag::verdicts
