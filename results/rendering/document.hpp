// The result document: a superset of what `dcgmi mndiag --json` prints. docs/result.schema.json describes it.
#pragma once

#include "results/model/json.hpp"
#include "results/model/report.hpp"
#include "results/model/text.hpp"

namespace mndiag::rendering {

inline constexpr int document_format_version = 1;

// What every command's document starts with.
Json document_header(std::string_view command, const std::optional<Failure>& failure = std::nullopt);

Json result_document(const Report& report);
// Its "hosts".
Json hosts_json(const Report& report);

// That document, with a line for each measurement. A large run's would not fit in memory as one Json.
void write_result(const Report& report, const TextSink& sink);
std::string result_text(const Report& report);

// With the line's end.
std::string document_text(const Json& document);

// Numbers and flags get their JSON types.
Json parameters_json(const Dictionary& parameters);

}  // namespace mndiag::rendering
