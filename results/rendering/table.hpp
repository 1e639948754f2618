#pragma once

#include "results/model/report.hpp"
#include "results/rendering/columns.hpp"

namespace mndiag::rendering {

// The report for a person. Hosts that fared alike share a row, and it ends with what to do next.
std::string result_table(const Report& report, const Style& style);

// Each device's verdict. An id below zero stands for a whole host.
std::string verdict_rows(const Report& report, const Style& style);

// What went wrong on which hosts, and what to do next.
std::string failure_text(const Failure& failure, const Style& style, bool has_verdict = false);

// What a person should do about a verdict, with repetitions.
std::vector<std::string> steps_after(const Report& report);

// Each distinct step once, or nothing if there is none.
std::string next_steps_text(const std::vector<std::string>& steps, const Style& style);
// "Pass, with 2 warnings".
std::string verdict_text(Status status, const std::vector<Finding>& findings, const Style& style);
// "slow-compute (warning)".
std::string label_of(const Finding& finding);
std::string findings_text(const std::vector<Finding>& findings, const Style& style);
std::string notices_text(const std::vector<std::string>& notices, const Style& style);

}  // namespace mndiag::rendering
