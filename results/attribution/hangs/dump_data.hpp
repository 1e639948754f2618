// The data in a dump, be it Python's pickle or JSON.
#pragma once

#include <nlohmann/json.hpp>

#include <string_view>

namespace mndiag::attribution {

// Unlike Json, it finds an object's members by a tree, so that one with very many costs little to read.
using DumpData = nlohmann::json;

inline constexpr std::size_t max_dump_bytes = std::size_t{32} << 20U;
inline constexpr std::size_t max_dump_values = 1'000'000;

// Both throw MalformedData for what is damaged or past the limits.
DumpData parse_json_dump(std::string_view text);
// Takes only the instructions that make numbers, text, lists, tuples and dictionaries. One that would import
// or call anything is refused, so nothing is ever executed. Members named `left_out` are passed over.
DumpData parse_pickle(std::string_view bytes, std::string_view left_out);

}  // namespace mndiag::attribution
