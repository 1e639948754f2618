#include "results/attribution/host_names.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "results/logs/cursor.hpp"
#include "results/model/text.hpp"

namespace mndiag::attribution {
namespace {

std::string_view short_name(std::string_view name) {
  return is_address(name) ? name : name.substr(0, name.find('.'));
}

// node7-ib0 is node7's name on one of its networks.
std::string without_interface(std::string_view name) {
  static const RE2 suffix(R"([-_](?:ib|ipoib|eth|hsn|roce|rdma|mgmt|bond|data|compute|net)\d*$)");
  std::string bare(name);
  RE2::Replace(&bare, suffix, "");
  return std::ranges::any_of(bare, is_digit) ? bare : std::string(name);
}

// What is left of a file's or folder's name without the words that say what it holds.
std::string without_log_words(std::string_view name) {
  static const RE2 noise(
      R"((?i)(^|[-_.])(?:nvidia-bug-report|bug-?report|sosreport|dmesg|kmsg|kern(?:el)?|syslog|messages|journal(?:ctl)?|)"
      R"(fabric-?manager|nvidia|imex|channels|ibstat(?:us)?|ports|counters|before|after|slurmd|slurmctld|logs?|var|)"
      R"(txt|out|err|stdout|stderr|jsonl?|tar|tgz|gz|xz|zst|bz2|zip|old|hosts|nodes|sys|class|infiniband)"
      R"()(?:\.\d{1,3})?($|[-_.]))");
  static const RE2 date(R"((^|[-_.])20\d\d-?\d\d-?\d\d(?:[-_T]?\d{4,6})?($|[-_.]))");
  std::string rest(name);
  while (RE2::Replace(&rest, noise, ".") || RE2::Replace(&rest, date, ".")) {
  }
  const std::size_t first = rest.find_first_not_of("-_.");
  return first == std::string::npos ? "" : rest.substr(first, rest.find_last_not_of("-_.") + 1 - first);
}

bool could_be_host(const std::string& name) {
  static const RE2 shape(R"([A-Za-z][A-Za-z0-9_.-]*)");
  static const RE2 other(
      R"((?i)(?:job|slurm|run|case|tmp|temp|test|attempt|incident|ticket|issue|bug|rank|boot|mndiag|rack|part)(?:[-_.\d].*)?|)"
      R"((?:.*[-_.])?(?:s?xid|error|crash|fault|failure)(?:[-_.\d].*)?)");
  return is_address(name) || (RE2::FullMatch(name, shape) && !RE2::FullMatch(name, other));
}

// The longest run of a name's parts that is a known host, as in train-node7-rank3.
std::string known_within(std::string_view name, const HostNames& names) {
  const auto parts = words(name.substr(0, 200), "-_.");
  for (std::size_t count = parts.size(); count > 0; --count) {
    for (std::size_t first = 0; first + count <= parts.size(); ++first) {
      std::string host = names.known({parts[first].begin(), parts[first + count - 1].end()});
      // node7-2 is another host, not a file of node7's.
      const bool continues = first + count < parts.size() && *parts[first + count - 1].end() == '-' &&
                             is_digit(parts[first + count].front());
      if (!host.empty() && !continues) return host;
    }
  }
  return "";
}

}  // namespace

void HostNames::add_as_spelled(const std::string& name) {
  if (!name.empty()) by_short_name_.emplace(lower_case(short_name(name)), name);
}

void HostNames::add(const std::string& name) {
  if (is_address(name) || !known(name).empty()) return;
  add_as_spelled(std::string(short_name(name)));
  // EC2 names a host after its address.
  static const RE2 of_ec2(R"(ip-(\d+)-(\d+)-(\d+)-(\d+)(?:\..*)?)");
  if (std::string address = name;
      RE2::FullMatch(name, of_ec2) && RE2::Replace(&address, of_ec2, R"(\1.\2.\3.\4)"))
    add_alias(address, name);
}

void HostNames::add_alias(const std::string& alias, const std::string& host) {
  aliases_[lower_case(short_name(alias))].insert(canonical(host));
}

std::string HostNames::known(std::string_view name) const {
  const std::string key = lower_case(short_name(name));
  if (const auto found = by_short_name_.find(key); found != by_short_name_.end()) return found->second;
  const auto alias = aliases_.find(key);
  return alias != aliases_.end() && alias->second.size() == 1 ? *alias->second.begin() : "";
}

std::string HostNames::canonical(const std::string& name) const {
  if (name.empty()) return name;
  if (std::string host = known(name); !host.empty()) return host;
  if (name.starts_with("::ffff:")) return canonical(name.substr(7));
  const std::string bare = without_interface(short_name(name));
  const std::string host = known(bare);
  return host.empty() ? bare : host;
}

std::vector<PathHost> hosts_in_path(const std::string& path, const HostNames& names) {
  const auto parts = words(path, "/");
  std::vector<PathHost> guesses;
  int named_folders = 0;
  for (auto part = parts.rbegin(); part != parts.rend() && named_folders < 2; ++part) {
    const std::string name = without_log_words(*part);
    const bool is_file = part == parts.rbegin();
    const std::string folder = is_file ? "" : std::string(path.data(), part->data() + part->size()) + "/";
    std::string host = names.known(*part);
    if (host.empty()) host = is_file ? known_within(name, names) : names.known(name);
    if (!host.empty()) return {{host, folder, true}};
    if (named_folders == 0 && could_be_host(name) && (!is_file || std::ranges::any_of(name, is_digit))) {
      guesses.insert(guesses.begin(), {std::string(short_name(name)), folder, false});
    }
    named_folders += is_file || name.empty() ? 0 : 1;
  }
  return guesses;
}

}  // namespace mndiag::attribution
