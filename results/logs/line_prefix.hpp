#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "results/logs/stamp.hpp"

namespace mndiag {

// What loggers and launchers put before a message, in any order and number. The views are into the line.
struct LinePrefix {
  Stamp stamp;
  std::string_view host;
  std::string_view address;    // Where a label has the address of a host that the message names.
  std::string_view tag;        // The first text in brackets that is nothing else.
  bool from_syslog = false;    // The host is that of a system log's header.
  bool by_the_minute = false;  // As `dmesg -H` writes: only the first line of a minute has the stamp.
  std::optional<int> rank;
  std::optional<int> local_rank;
  std::optional<int> task;  // srun's label, which under torchrun is not the rank.
  std::optional<int> pid;
  std::optional<int> gpu;
  std::string_view message;
};

LinePrefix parse_prefix(std::string_view line);

bool is_address(std::string_view name);

// Gives every line of `dmesg -H` the middle of its minute as its time. While `in_use`, it must see each line.
class MinuteStamps {
 public:
  void complete(LinePrefix& prefix, std::uint64_t number);
  [[nodiscard]] bool in_use() const { return !minute_.empty(); }

 private:
  Stamp minute_;
  std::uint64_t line_ = 0;
};

// A record of the journal, of Docker or of a structured logger as a plain line. Empty for a record that holds
// no message, and null for text that is not a JSON object.
std::optional<std::string> line_from_json(std::string_view line);

// Removes terminal escape sequences from the text's bytes `begin` to `end`, and returns where `end` now is.
std::size_t strip_escapes(std::string& text, std::size_t begin, std::size_t end);

}  // namespace mndiag
