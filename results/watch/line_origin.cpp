#include "results/watch/line_origin.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <filesystem>

#include "results/logs/line_prefix.hpp"
#include "results/model/regex.hpp"
#include "results/model/text.hpp"

namespace mndiag::watch {
namespace {

std::optional<int> number_in(const std::string& text, const RE2& pattern) {
  int number = 0;
  return RE2::PartialMatch(text, pattern, &number) ? std::optional(number) : std::nullopt;
}

// As a field, such as "host=a", or as MPI programs put it. Such a name has a digit in it.
std::string host_by_form(const std::string& line, const LinePrefix& prefix) {
  static const RE2 named(R"((?i)\b(?:host|hostname|node)(?:=|: ?)([a-z][\w.-]*))");
  static const RE2 placed(
      R"((?i)(?:^|\bhost |\brank[ =]?\d+\]? (?:on |@ ?|\(|\[)?)([a-z][\w.-]*\d[\w.-]*)(?:[\]:) ]|$))");
  static const RE2 not_a_host(R"((?i)(?:rank|default|gpu|cuda|worker|task|step|iter|epoch|[iwef])[_-]?\d+)");
  std::string host;
  if (RE2::PartialMatch(line, named, &host)) return host;
  if (!prefix.host.empty() && !RE2::FullMatch(for_re2(prefix.host), not_a_host))
    return std::string(prefix.host);
  const bool is_placed =
      RE2::PartialMatch(for_re2(prefix.tag), placed, &host) || RE2::PartialMatch(line, placed, &host);
  return is_placed && !RE2::FullMatch(host, not_a_host) ? host : "";
}

}  // namespace

std::string OriginReader::known_host_in(std::string_view text) const {
  for (const auto word : words(text, " \t[]():=,|@/<>\"'")) {
    if (hosts_.contains(word)) return std::string(word);
    for (const auto part : words(word, "._")) {
      if (hosts_.contains(part)) return std::string(part);
    }
  }
  return "";
}

LineOrigin OriginReader::read(const std::string& log, const std::string& line) const {
  static const RE2 rank_form(R"((?i)(?:^|[^\w]|global_)rank["']?[ _:=-]{0,2}(\d{1,7})\b)");
  static const RE2 local_form(R"((?i)\blocal[_ ]rank[ :=]*(\d{1,3}))");

  const LinePrefix prefix = parse_prefix(line);
  const auto local = prefix.local_rank ? prefix.local_rank : number_in(line, local_form);
  const std::string file = std::filesystem::path(log).filename();

  LineOrigin origin{.rank = number_in(line, rank_form), .task = prefix.task, .log = log};
  if (!origin.rank) origin.rank = prefix.rank;
  if (!origin.rank && !local) origin.rank = origin.task ? origin.task : number_in(file, rank_form);
  origin.host = hosts_.empty() ? host_by_form(line, prefix) : known_host_in(line);
  if (origin.host.empty()) origin.host = known_host_in(log);
  origin.writer = fmt::format("{} {} {} {} {}", log, origin.host, origin.task.value_or(-1),
                              origin.rank.value_or(-1), local.value_or(-1));
  return origin;
}

}  // namespace mndiag::watch
