#include "workloads/nvidia/log_sieve.hpp"

#include <utility>

#include "results/model/text.hpp"

namespace mndiag::workload {

std::vector<std::string> LogSieve::sift(std::string_view output) {
  constexpr std::size_t max_line_bytes = std::size_t{64} << 10U;
  constexpr std::size_t longest_marker = 32;
  const std::size_t last_break = output.find_last_of("\r\n");
  std::size_t end = last_break == std::string_view::npos ? 0 : unfinished_.size() + last_break + 1;
  unfinished_ += output;
  if (unfinished_.size() - end > max_line_bytes) {
    // The cut goes before the last message, unless that is itself too long.
    const std::size_t last = unfinished_.rfind("MNUB");
    end = last != std::string::npos && unfinished_.size() - last < max_line_bytes
              ? last
              : unfinished_.size() - longest_marker;
  }
  std::vector<std::string> kept;
  for (const auto line : words(std::string_view(unfinished_).substr(0, end), "\r\n")) {
    for (auto& message : split_mnub_messages(line)) {
      if (matters(parse_mnub_message(message))) kept.push_back(std::move(message));
    }
  }
  unfinished_.erase(0, end);
  return kept;
}

bool LogSieve::matters(const MnubMessage& message) {
  constexpr int errors_per_device = 5;
  constexpr std::size_t most_devices = 65'536;
  saw_message_ = true;
  saw_start_ |= message.text.starts_with("starting");
  const bool is_first_error = message.is_error && !std::exchange(saw_error_, true);
  if (!message.is_error && message.text.starts_with("RANK PERF")) return ++rates_ <= most_devices;
  if (!message.is_error && !message.rank) return false;
  const std::tuple key(message.is_error, message.rank.value_or(-1), message.host,
                       message.position.value_or(-1));
  if (counts_.size() >= most_devices && !counts_.contains(key)) return is_first_error;
  int& count = counts_[key];
  if (count == (message.is_error ? errors_per_device : 1)) return false;
  ++count;
  return true;
}

}  // namespace mndiag::workload
