#include "results/model/rack_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/model/failure.hpp"
#include "results/model/host_table.hpp"
#include "results/model/racks.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"

namespace mndiag {
namespace {

constexpr std::size_t most_listed = 16 * max_hosts;
constexpr std::size_t most_columns = 32;  // That are searched for hosts.
constexpr std::size_t longest_name = 200;
constexpr std::size_t most_title_lines = 3;

bool has_digit(std::string_view text) { return text.find_first_of("0123456789") != std::string_view::npos; }

bool speaks_of_racks(std::string_view cell) {
  return contains(lower_case(cell), "rack") || contains(lower_case(cell), "cabinet");
}

class RackReader {
 public:
  RackReader(const std::string& path, const std::vector<HostChoice>& hosts)
      : path_(path), table_(read_host_table(path, "rack file", most_title_lines)) {
    for (const auto& host : hosts) wanted_[lower_case(host.name)] = "wanted";
    if (table_.heading) heading_ = table_row(table_.heading->text).cells;
    const auto is_filled = [](const std::string& cell) { return !cell.empty(); };
    const auto columns = std::ranges::count_if(heading_, is_filled);
    if (std::ranges::none_of(heading_, speaks_of_racks) &&
        (columns <= 2 || table_row(table_.heading->text).is_spaced)) {
      host_column_ = column_with_most_hosts();  // The heading is at most a title.
      heading_.clear();
    } else if (columns == 2) {
      host_column_ = std::count_if(
          heading_.begin(), heading_.begin() + static_cast<std::ptrdiff_t>(table_.host_column), is_filled);
      heading_.clear();
    } else {
      host_column_ = table_.host_column;
    }
  }

  RackFile read() {
    for (const auto& line : table_.lines) {
      try {
        add(line);
      } catch (const CannotProceed& error) {
        throw_usage(fmt::format("{}, line {}: {}", printable(path_), line.number, error.what()),
                    "Write a host and its rack on each line, as in 'node01 rack1', or name the columns in a "
                    "heading such as 'rack,slot,host'.");
      }
    }
    if (file_.racks.empty()) throw_usage(fmt::format("the rack file {} names no host", quote(path_)));
    return std::move(file_);
  }

 private:
  [[nodiscard]] TableRow row_of(const NumberedLine& line) const {
    TableRow row = table_row(line.text);
    if (heading_.empty()) std::erase(row.cells, "");
    return row;
  }

  // Of a range, its first host stands for all, so that nothing is expanded. Empty if it names none.
  static std::string first_host_in(std::string_view cell) {
    std::string name;
    for (const auto piece : split(cell, ']')) {
      const std::size_t open = std::min(piece.find('['), piece.size());
      name.append(piece.substr(0, open))
          .append(piece.substr(std::min(open + 1, piece.size()), piece.find_first_of(",-", open) - open - 1));
    }
    return name;
  }

  [[nodiscard]] bool is_wanted(std::string_view cell) const {
    return !rack_of(wanted_, first_host_in(cell)).empty();
  }

  [[nodiscard]] std::size_t column_with_most_hosts() const {
    std::vector<int> scores(most_columns);
    for (const auto& line : table_.lines) {
      const std::vector<std::string> cells = row_of(line).cells;
      for (std::size_t column = 0; column < std::min(cells.size(), most_columns); ++column)
        scores[column] += is_wanted(cells[column]) ? 2 : contains(cells[column], "[") ? 1 : 0;
    }
    return std::ranges::max_element(scores) - scores.begin();
  }

  // Beside it there may be such as "rack unit".
  [[nodiscard]] std::size_t rack_column() const {
    const auto is_just_the_rack = [](const std::string& cell) {
      std::string word = lower_case(cell);
      std::erase_if(word, [](char c) { return c < 'a' || c > 'z'; });
      return word == "rack" || word == "rackname" || word == "rackid" || word == "cabinet";
    };
    auto found = std::ranges::find_if(heading_, is_just_the_rack);
    if (found == heading_.end() && std::ranges::count_if(heading_, speaks_of_racks) == 1)
      found = std::ranges::find_if(heading_, speaks_of_racks);
    if (found == heading_.end()) throw_usage("the heading has no column 'rack'");
    return found - heading_.begin();
  }

  [[nodiscard]] std::string rack_under_heading(const TableRow& row) const {
    const std::size_t column = rack_column();
    if (row.is_spaced && row.cells.size() > heading_.size())
      throw_usage("it has more columns than the heading; put a name with spaces in quotes");
    return column < row.cells.size() ? row.cells[column] : "";
  }

  // `others` are the cells beside the host's.
  std::string rack_among(std::vector<std::string> others, bool is_spaced, const NumberedLine& line) {
    if (others.size() < 2) return join(others, "");
    const bool has_both_sides = host_column_ > 0 && host_column_ < others.size();
    // As in "Rack 1", where the first word is no name by itself.
    const bool is_one_name = is_spaced && !has_both_sides && !has_digit(others.front());
    const auto named = std::ranges::find_if(others, speaks_of_racks);
    if (has_both_sides && named == others.end())
      throw_usage(fmt::format("it is not clear which column of {} is the rack", quote(line.text)));
    const bool is_plain = is_one_name && others.size() == 2 && named == others.begin();
    std::string rack = is_one_name ? join(others, " ") : named != others.end() ? *named : others.front();
    if (!is_plain && file_.notices.empty()) {
      file_.notices.push_back(
          fmt::format("The rack file has more than two columns, and in line {}, {}, the rack is taken to be "
                      "{}. A heading such as 'host,slot,rack', or quotes around a name, would settle it.",
                      line.number, quote(line.text), quote(rack)));
    }
    return rack;
  }

  void add(const NumberedLine& line) {
    const TableRow row = row_of(line);
    const std::string host = host_column_ < row.cells.size() ? row.cells[host_column_] : "";
    std::vector<std::string> others = row.cells;
    if (!host.empty()) others.erase(others.begin() + static_cast<std::ptrdiff_t>(host_column_));
    const auto is_another_host = [&](const std::string& cell) {
      return std::ranges::any_of(words(cell, " :"), [&](std::string_view word) {
        return is_wanted(word) && rack_of({{lower_case(host), "same"}}, word).empty();
      });
    };
    if (heading_.empty() && std::ranges::any_of(others, is_another_host) &&
        (others.size() > 1 || others.front().find_first_of(" :") != std::string::npos))
      throw_usage(
          fmt::format("{} has several hosts; write them as a range, or one on each line", quote(line.text)));

    const std::string rack = host.empty()       ? ""
                             : heading_.empty() ? rack_among(others, row.is_spaced, line)
                                                : rack_under_heading(row);
    if (rack.empty()) throw_usage(fmt::format("{} lacks a host or a rack", quote(line.text)));
    if (rack.size() > longest_name)
      throw_usage(fmt::format("the rack's name is past the limit of {} characters", longest_name));
    if (host.starts_with('@')) throw_usage(fmt::format("{} is not a host name", quote(host)));

    const std::string& name = spellings_.try_emplace(lower_case(rack), rack).first->second;
    for (const auto& choice : parse_host_list(host).hosts) {
      if (++listed_ > most_listed)
        throw_usage(fmt::format("the file is past the limit of {} hosts", most_listed));
      const std::string& known = file_.racks.try_emplace(lower_case(choice.name), name).first->second;
      if (known != name)
        throw_usage(fmt::format("{} is in both {} and {}", choice.name, quote(known), quote(name)));
    }
  }

  const std::string& path_;
  HostTable table_;
  Dictionary wanted_;
  std::vector<std::string> heading_;  // Empty unless it has more than two columns.
  std::size_t host_column_ = 0;
  Dictionary spellings_;  // "R1" and "r1" are one rack.
  std::size_t listed_ = 0;
  RackFile file_;
};

}  // namespace

RackFile read_rack_file(const std::string& path, const std::vector<HostChoice>& hosts) {
  RackFile file = RackReader(path, hosts).read();
  if (const auto unlisted = hosts_without_rack(file.racks, hosts); !unlisted.empty()) {
    file.notices.push_back(
        fmt::format("The rack file does not have {}, whose racks are taken from their GPUs' chassis, or else "
                    "count as one. It has hosts such as {}.",
                    fold_host_names(unlisted), quote(file.racks.begin()->first)));
  }
  return file;
}

}  // namespace mndiag
