#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "results/attribution/matching/event.hpp"
#include "results/logs/line_prefix.hpp"

namespace mndiag::attribution {

// What the head of a Python traceback says about the exception at its foot.
class Tracebacks {
 public:
  void note_line(std::string_view line, const LinePrefix& prefix, std::uint64_t number);
  // A block of torchrun's summary, which may go on to quote its rank's traceback.
  void note_summary(const Event& event);

  // The line without a logger's prefix that is as wide as the head's; empty if there is no such head.
  [[nodiscard]] std::string_view without_margin(std::string_view line, std::uint64_t number) const;
  // The open traceback is one that another rank passed on.
  [[nodiscard]] bool is_relayed(std::uint64_t number) const {
    return (relayed_rank_ || ray_task_) && is_open(number);
  }
  // Ends the traceback, and gives the event the host and rank that it was quoted for. False if the exception
  // was said to be ignored.
  bool end_with(Event& event);

 private:
  // Ray's driver prints the traceback of a task that failed elsewhere.
  struct RayTask {
    std::string driver;
    std::string host;
    int pid = 0;
  };

  [[nodiscard]] bool is_open(std::uint64_t number) const;

  std::uint64_t head_ = 0;
  std::size_t margin_ = 0;
  bool quoted_ = false;
  bool chained_ = false;
  std::optional<int> relayed_rank_;
  std::optional<RayTask> ray_task_;
  std::uint64_t ignored_head_ = 0;
  std::string summary_host_;
  std::optional<int> summary_rank_;
};

}  // namespace mndiag::attribution
