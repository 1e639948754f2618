#pragma once

#include "results/triage/size_sweep.hpp"

namespace mndiag::triage {

// Reads the output of nccl-tests, of any version since 2019, among whatever else was printed.
class NcclTestsReader {
 public:
  explicit NcclTestsReader(std::string source) : source_(std::move(source)) {}

  void read(std::string_view lines);
  // One for each run in the output.
  std::vector<SizeSweep> finish();

 private:
  void read_line(std::string_view line);
  // Returns whether the line is one.
  bool read_remark(const std::string& text);
  void read_row(const std::string& text, bool interrupted);
  void take_row();
  [[nodiscard]] std::string collective_of_last_row() const;
  void end_sweep();

  std::string source_;
  std::vector<SizeSweep> sweeps_;
  SizeSweep sweep_;
  std::map<std::uint64_t, double> rates_;
  std::vector<std::string> columns_;
  std::vector<std::string> row_;
  std::vector<std::string> last_row_;
};

}  // namespace mndiag::triage
