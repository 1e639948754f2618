#include "results/model/ranges.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <map>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"

namespace mndiag {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::size_t max_digits = 12;

struct Range {
  std::int64_t first;
  std::int64_t last;
  std::size_t width;  // Of the first number as it was written, which sets the padding.
};

std::vector<Range> parse_ranges(std::string_view text, std::string_view next_step) {
  const auto number = [&](std::string_view piece) {
    if (piece.empty() || piece.size() > max_digits ||
        piece.find_first_not_of(digits) != std::string_view::npos) {
      throw_usage(fmt::format("{} is not a list of numbers and ranges", quote(text)), std::string(next_step));
    }
    return *parse_integer(piece);
  };
  std::vector<Range> ranges;
  for (const std::string_view item : split(text, ',')) {
    const std::size_t dash = item.find('-');
    const std::string_view first = trim(item.substr(0, dash));
    const std::string_view last = dash == std::string_view::npos ? first : trim(item.substr(dash + 1));
    ranges.push_back({number(first), number(last), first.size()});
    if (ranges.back().last < ranges.back().first) {
      throw_usage(fmt::format("the range {} runs backwards", quote(item)), std::string(next_step));
    }
  }
  return ranges;
}

std::vector<std::string> with_each_number(const std::vector<std::string>& prefixes, std::string_view list,
                                          std::string_view pattern) {
  const auto ranges = parse_ranges(list, "Write a range of hosts as node[01-04,07].");
  std::size_t count = 0;
  for (const auto& range : ranges) {
    count += static_cast<std::size_t>(range.last - range.first + 1) * prefixes.size();
    if (count > max_hosts) {
      throw_usage(fmt::format("{} names more than the limit of {} hosts", quote(pattern), max_hosts),
                  "Test the hosts in several runs.");
    }
  }
  std::vector<std::string> names;
  for (const auto& prefix : prefixes) {
    for (const auto& range : ranges) {
      for (auto n = range.first; n <= range.last; ++n)
        names.push_back(fmt::format("{}{:0{}}", prefix, n, range.width));
    }
  }
  return names;
}

// `numbers` are as they are written, padding included.
std::string fold_numbers(std::vector<std::string> numbers) {
  std::ranges::sort(numbers, [](const auto& a, const auto& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  std::vector<std::string> items;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    const auto successor = [&] {
      return fmt::format("{:0{}}", *parse_integer(numbers[last]) + 1, numbers[first].size());
    };
    while (last + 1 < numbers.size() && numbers[last + 1] == successor()) ++last;
    items.push_back(first == last ? numbers[first] : numbers[first] + "-" + numbers[last]);
  }
  return join(items, ",");
}

}  // namespace

std::vector<std::string> expand_host_pattern(std::string_view pattern) {
  constexpr std::size_t max_name_length = 253;
  std::vector<std::string> names{""};
  for (std::string_view rest = pattern; !rest.empty();) {
    const std::size_t open = std::min(rest.find('['), rest.size());
    const std::size_t close = open == rest.size() ? open : rest.find(']', open);
    if (close == std::string_view::npos || rest.substr(0, open).find(']') != std::string_view::npos) {
      throw_usage(fmt::format("the brackets of {} do not match", quote(pattern)),
                  "Write a range of hosts as node[01-04,07].");
    }
    if (names.back().size() + open > max_name_length) {
      throw_usage(
          fmt::format("the host name {} is longer than {} characters", quote(pattern), max_name_length));
    }
    for (auto& name : names) name += rest.substr(0, open);
    if (open == rest.size()) break;
    names = with_each_number(names, rest.substr(open + 1, close - open - 1), pattern);
    rest.remove_prefix(close + 1);
  }
  return names;
}

std::string fold_host_names(const std::vector<std::string>& names) {
  using Stem = std::pair<std::string, std::string>;  // What stands before and after a name's last number.
  std::vector<Stem> order;
  std::map<Stem, std::vector<std::string>> numbers;
  for (const auto& name : names) {
    const std::size_t end = name.find_last_of(digits) + 1;
    const std::size_t start = end == 0 ? 0 : name.find_last_not_of(digits, end - 1) + 1;
    const bool foldable = end > 0 && end - start <= max_digits && !name.starts_with('[');
    // No name ends in a line break, so that keeps "node" apart from the stem of "node1".
    const Stem stem = foldable ? Stem{name.substr(0, start), name.substr(end)} : Stem{name, "\n"};
    const auto [group, is_new] = numbers.try_emplace(stem);
    if (is_new) order.push_back(stem);
    if (foldable) group->second.push_back(name.substr(start, end - start));
  }
  std::vector<std::string> patterns;
  for (const auto& stem : order) {
    const std::string folded = fold_numbers(numbers[stem]);
    const bool single = folded.find_first_of(",-") == std::string::npos;
    patterns.push_back(folded.empty() ? stem.first
                                      : stem.first + (single ? folded : "[" + folded + "]") + stem.second);
  }
  return join(patterns, ",");
}

std::vector<int> parse_device_ids(std::string_view text) {
  std::bitset<max_device_id + 1> chosen;
  for (const auto& range :
       parse_ranges(text, "Write GPUs as * or 0,2-4, and put ';' before the next host.")) {
    if (range.last > max_device_id) {
      throw_usage(fmt::format("GPU id {} is past the limit of {}", range.last, max_device_id));
    }
    for (auto id = range.first; id <= range.last; ++id) chosen.set(static_cast<std::size_t>(id));
  }
  std::vector<int> ids;
  for (int id = 0; id <= max_device_id; ++id) {
    if (chosen.test(static_cast<std::size_t>(id))) ids.push_back(id);
  }
  return ids;
}

std::string fold_device_ids(const std::vector<int>& ids) {
  std::vector<std::string> numbers;
  for (const int id : ids) numbers.push_back(std::to_string(id));
  return fold_numbers(std::move(numbers));
}

}  // namespace mndiag
