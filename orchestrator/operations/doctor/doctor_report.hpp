#pragma once

#include "orchestrator/operations/doctor/doctor.hpp"
#include "results/model/json.hpp"
#include "results/rendering/columns.hpp"

namespace mndiag::doctor {

// For a person. Hosts that fared alike share a row, and it ends with the commands that fix what failed.
std::string doctor_table(const DoctorResult& result, const rendering::Style& style);

// For the formats that all results share. What could not be checked is in the notices.
Report doctor_report(const DoctorResult& result);

// With a failure, the status is null.
Json doctor_document(const DoctorResult& result, const std::optional<Failure>& failure = std::nullopt);

}  // namespace mndiag::doctor
