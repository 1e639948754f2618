#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mndiag {

// Takes a long text piece by piece.
using TextSink = std::function<void(std::string_view)>;
inline constexpr std::size_t text_piece_bytes = std::size_t{64} << 10U;

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);
bool contains(std::string_view text, std::string_view part);
// Keeps empty pieces, and does not trim.
std::vector<std::string_view> split(std::string_view text, char separator);
// The pieces between runs of any of `separators`.
std::vector<std::string_view> words(std::string_view text, std::string_view separators = " \t\r\n");
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

// The whole text must be the number.
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

// Control characters and bytes that are not UTF-8 become \xNN, so that the text cannot steer a terminal.
std::string printable(std::string_view text);
// Someone's text for use in a message: printable, in quotes, and cut to a readable length.
std::string quote(std::string_view text);
// One word for sh, bash and csh alike.
std::string shell_quote(std::string_view word);
std::string shell_command(const std::vector<std::string>& arguments);
// The inverse, for a command that the user typed: quotes and backslashes work as in sh, and nothing is
// expanded.
std::vector<std::string> split_command(std::string_view command);

// "1 host", "2 hosts".
std::string count_of(std::size_t count, std::string_view noun);
// "; did you mean 'x'?" if `word` is close to a candidate, and otherwise nothing.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

// As 2026-01-31T02:00:00Z.
std::string utc_text(std::chrono::system_clock::time_point time);
// Seconds since 1970 of such a time. It may have a fraction and another zone; without one it is local time.
std::optional<double> time_in_document(const std::string& text);

}  // namespace mndiag
