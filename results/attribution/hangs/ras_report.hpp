// The status that NCCL's RAS gives of a running job, as ncclras prints it: text, or JSON.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace mndiag::attribution {

struct RasProcess {
  std::string host;  // An address.
  int pid = 0;
  std::uint64_t line = 0;
  std::string text;  // What is cited.
};

class RasReport {
 public:
  // A line that holds one of these begins a report, or an excerpt of one.
  static std::vector<std::string> keywords();
  static bool is_json(std::string_view start);

  // Throws MalformedData.
  void read_json(std::string_view text);
  // Takes the message, without prefixes, and returns whether it belongs to a report. A later report replaces
  // an earlier one.
  bool read_line(std::string_view message, std::uint64_t number);
  [[nodiscard]] bool wants_next_line() const { return patience_ > 0; }

  // Those that do not answer, or are held to be dead.
  [[nodiscard]] std::vector<RasProcess> unresponsive() const;
  // Those that have launched fewer collectives than others of some communicator, and more in none. A healthy
  // job has them too, for moments. Empty if the report leaves out some that are behind.
  [[nodiscard]] std::vector<RasProcess> laggards() const;

 private:
  using ProcessKey = std::pair<std::string, int>;
  // Who has launched how many of one kind of collective in one communicator. The text lists only minorities.
  using Counts = std::map<std::int64_t, std::vector<ProcessKey>>;

  void add(std::vector<ProcessKey>& list, RasProcess process);

  std::map<ProcessKey, RasProcess> processes_;
  std::vector<ProcessKey> unresponsive_;
  std::vector<Counts> counts_;
  std::size_t mentions_ = 0;
  enum class Section { other, missing, counts } section_ = Section::other;
  std::int64_t level_ = 0;
  int patience_ = 0;  // Lines of another kind that may still come within the report.
};

}  // namespace mndiag::attribution
