#include "results/model/host_list.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "results/model/failure.hpp"
#include "results/model/host_table.hpp"
#include "results/model/ranges.hpp"
#include "results/model/text.hpp"
#include "results/model/text_file.hpp"

namespace mndiag {
namespace {

constexpr std::string_view dcgm_default_port = "5555";
constexpr std::size_t max_listed_devices = 16 * max_hosts;

std::vector<std::string_view> split_outside_brackets(std::string_view text) {
  std::vector<std::string_view> pieces;
  bool inside = false;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    if (i == text.size() || (text[i] == ',' && !inside)) {
      if (const auto piece = trim(text.substr(start, i - start)); !piece.empty()) pieces.push_back(piece);
      start = i + 1;
    } else if (text[i] == '[' || text[i] == ']') {
      inside = text[i] == '[';
    }
  }
  return pieces;
}

bool is_ipv6_address(std::string_view text) {
  in6_addr address{};
  return inet_pton(AF_INET6, std::string(text.substr(0, text.find('%'))).c_str(), &address) == 1;
}

bool has_only_name_characters(std::string_view name) {
  return std::ranges::all_of(name, [](unsigned char c) {
    return c < 0x80 && (std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.');
  });
}

void require_host_name(std::string_view name) {
  if (contains(name, "@")) {
    throw_usage(fmt::format("{} is not a host name", quote(name)), "Set the user in your SSH configuration.");
  }
  if (name.empty() || name.front() == '-' || name.front() == '.' || !has_only_name_characters(name)) {
    throw_usage(fmt::format("{} is not a host name", quote(name)),
                "Separate hosts with ';' or ','. A name has letters, digits, '-', '_' and '.'.");
  }
}

// What follows the colon is DCGM's address of a host engine. Returns it in one spelling.
std::string validated_engine(std::string_view engine, std::string_view whole) {
  if (engine == "unix://" || engine.starts_with("unix:///")) return std::string(engine);
  const auto port = parse_integer(engine);
  if (!port || *port < 1 || *port > 65535) {
    throw_usage(
        fmt::format("{}: {} is neither a port from 1 to 65535 nor unix:///path", quote(whole), quote(engine)),
        "Leave it out. An IPv6 address goes in brackets.");
  }
  return std::to_string(*port);
}

struct Address {
  std::vector<std::string> names;
  std::string engine;
};

Address parse_address(std::string_view text) {
  if (text.starts_with("unix://")) return {{"localhost"}, validated_engine(text, text)};
  if (is_ipv6_address(text)) {
    throw_usage(fmt::format("{} needs brackets", quote(text)), "Write an IPv6 address as [fd00::1].");
  }
  Address address;
  const std::size_t close = text.find(']');
  std::size_t end = std::min(text.find(':'), text.size());
  if (text.starts_with('[') && close != std::string_view::npos && end < close) {
    const std::string_view inside = text.substr(1, close - 1);
    end = close + 1;
    const std::string_view zone = contains(inside, "%") ? inside.substr(inside.find('%') + 1) : "";
    if (!is_ipv6_address(inside) || !has_only_name_characters(zone) ||
        (end < text.size() && text[end] != ':')) {
      throw_usage(fmt::format("{} is not an IPv6 address", quote(text)),
                  "Write an IPv6 address as [fd00::1].");
    }
    address.names = {std::string(text.substr(0, end))};
  } else {
    address.names = expand_host_pattern(text.substr(0, end));
    for (const auto& name : address.names) require_host_name(name);
  }
  if (end < text.size()) address.engine = validated_engine(text.substr(end + 1), text);
  return address;
}

class HostListBuilder {
 public:
  void add_entry(std::string_view entry) {
    const std::size_t equals = entry.find('=');
    HostChoice choice{.has_own_list = equals != std::string_view::npos};
    if (choice.has_own_list) {
      const std::string_view devices = trim(entry.substr(equals + 1));
      if (devices.empty()) throw_usage(fmt::format("{} has no GPUs after '='", quote(entry)));
      if (devices != "*") choice.devices = parse_device_ids(devices);
    }
    const auto addresses = split_outside_brackets(entry.substr(0, equals));
    if (addresses.empty() && choice.has_own_list) throw_usage(fmt::format("{} names no host", quote(entry)));
    for (const auto text : addresses) {
      const Address address = parse_address(text);
      for (const auto& name : address.names) {
        choice.name = name;
        add_host(choice, address.engine);
      }
    }
  }

  void add_file(const std::string& path) {
    const HostTable table = read_host_table(path, "host file", 0);
    const std::size_t columns = columns_of(table);

    if (table.heading)
      list_.notices.push_back(fmt::format(
          "Line {} of the host file, {}, is taken for a heading{}. Write a host of such a name as NAME=*.",
          table.heading->number, quote(table.heading->text),
          columns > 1 ? ", and only the hosts' column is read" : ""));
    for (const auto& line : table.lines) {
      try {
        const std::string text =
            columns > 1 ? host_cell(line.text, table.host_column, columns) : without_slots(line.text);
        for (const auto entry : split(text, ';')) add_entry(unquoted(trim(entry)));
      } catch (const CannotProceed& error) {
        throw_usage(fmt::format("{}, line {}: {}", printable(path), line.number, error.what()),
                    error.failure().next_step);
      }
    }
  }

  HostList finish() {
    if (list_.hosts.empty()) throw_usage("the host list names no host", "Give one, as in --hostList 'a;b'.");
    if (saw_engine_) {
      list_.notices.emplace_back(
          "Ports and unix:// addresses in the host list are ignored: mndiag needs no host engine, and takes "
          "SSH "
          "ports from the SSH configuration.");
    }
    if (saw_slots_)
      list_.notices.emplace_back("slots= in the host file is ignored; choose GPUs with host=0-3.");
    return std::move(list_);
  }

 private:
  struct Seen {
    std::size_t position;
    std::set<std::string> engines;
  };

  void add_host(const HostChoice& choice, const std::string& engine) {
    saw_engine_ |= !engine.empty();
    const auto [seen, is_new] = seen_.try_emplace(lower_case(choice.name), Seen{list_.hosts.size(), {}});
    if (!seen->second.engines.emplace(engine.empty() ? dcgm_default_port : engine).second) {
      throw_usage(fmt::format("the host {} is listed twice", quote(choice.name)),
                  "List each host once, with all its GPUs, as in host=0,1.");
    }
    if (is_new) list_.hosts.push_back(choice);
    if (!is_new) merge(list_.hosts[seen->second.position], choice);
    if (list_.hosts.size() > max_hosts || ++entries_ > 16 * max_hosts) {
      throw_usage(fmt::format("the host list is past the limit of {} hosts", max_hosts),
                  "Test the hosts in several runs.");
    }
    if ((devices_ += choice.devices.size()) > max_listed_devices)
      throw_usage(
          fmt::format("the host list is past the limit of {} GPUs", max_listed_devices),
          "Leave out the GPUs' ids to test all that each host has, or test the hosts in several runs.");
  }

  static void merge(HostChoice& into, const HostChoice& other) {
    std::set<int> devices(into.devices.begin(), into.devices.end());
    devices.insert(other.devices.begin(), other.devices.end());
    if (into.devices.empty() || other.devices.empty()) devices.clear();
    into.devices.assign(devices.begin(), devices.end());
    into.has_own_list = into.has_own_list && other.has_own_list;
  }

  // A heading of plain words is only a title, unless the first entry has as many, and none is a setting.
  static std::size_t columns_of(const HostTable& table) {
    if (!table.heading) return 1;
    const TableRow heading = table_row(table.heading->text);
    const std::string& first = table.lines.front().text;
    const bool is_title = heading.is_spaced && (contains(first, "=") || !table_row(first).is_spaced ||
                                                words(first).size() != heading.cells.size());
    return is_title ? 1 : heading.cells.size();
  }

  // What may be more hosts, or a list of GPUs, is never passed over as another column.
  static std::string host_cell(const std::string& line, std::size_t column, std::size_t columns) {
    const TableRow row = table_row(line);
    const bool is_cut =
        contains(line, "=") && (row.is_spaced || (column < row.cells.size() &&
                                                  contains(row.cells[column], "=") && !contains(line, "\"")));
    const bool lacks_cells = row.is_spaced && line.find_first_of(",;|") == 0;
    if (is_cut || lacks_cells || row.cells.size() > columns || column >= row.cells.size() ||
        row.cells[column].empty())
      throw_usage(fmt::format("{} does not fit the heading's {} columns", quote(line), columns),
                  "Correct the line, put an entry with '=' in quotes, or take the heading out.");
    return row.cells[column];
  }

  // Cuts off what an Open MPI host file has after the name.
  std::string without_slots(const std::string& line) {
    const std::string lower = lower_case(line);
    for (const auto word : words(lower)) {
      const std::string_view key = word.substr(0, word.find('='));
      const auto start = static_cast<std::size_t>(word.data() - lower.data());
      if (start > 0 && contains(lower.substr(start), "=") &&
          (key == "slots" || key == "max_slots" || key == "max-slots")) {
        saw_slots_ = true;
        return line.substr(0, start);
      }
    }
    return line;
  }

  static std::string_view unquoted(std::string_view text) {
    const bool quoted =
        text.size() >= 2 && (text.front() == '"' || text.front() == '\'') && text.back() == text.front();
    return quoted ? text.substr(1, text.size() - 2) : text;
  }

  HostList list_;
  std::map<std::string, Seen> seen_;
  std::size_t entries_ = 0;
  std::size_t devices_ = 0;
  bool saw_engine_ = false;
  bool saw_slots_ = false;
};

}  // namespace

HostList parse_host_list(std::string_view text) {
  HostListBuilder builder;
  for (const auto piece : words(text, ";\n")) {
    const std::string_view entry = trim(piece);
    if (entry.starts_with('@')) {
      builder.add_file(std::string(entry.substr(1)));
    } else {
      builder.add_entry(entry);
    }
  }
  return builder.finish();
}

std::string host_list_text(const std::vector<HostChoice>& hosts) {
  std::vector<std::string> suffixes;
  std::map<std::string, std::vector<std::string>> names_by_suffix;
  for (const auto& host : hosts) {
    const std::string suffix =
        host.devices.empty() ? (host.has_own_list ? "=*" : "") : "=" + fold_device_ids(host.devices);
    if (!names_by_suffix.contains(suffix)) suffixes.push_back(suffix);
    names_by_suffix[suffix].push_back(host.name);
  }
  for (auto& suffix : suffixes) suffix.insert(0, fold_host_names(names_by_suffix[suffix]));
  return join(suffixes, ";");
}

std::vector<std::string> names_of_hosts(const std::vector<HostChoice>& hosts) {
  std::vector<std::string> names;
  for (const auto& host : hosts) names.push_back(host.name);
  return names;
}

std::string network_name(std::string_view host) {
  return std::string(host.starts_with('[') ? host.substr(1, host.size() - 2) : host);
}

std::string device_name(std::string_view host, int id) { return fmt::format("{}={}", host, id); }

std::string host_of(std::string_view device) { return std::string(device.substr(0, device.rfind('='))); }

int id_of(std::string_view device) {
  return static_cast<int>(parse_integer(device.substr(device.rfind('=') + 1)).value_or(0));
}

std::string fold_device_names(const std::vector<std::string>& devices) {
  std::vector<HostChoice> hosts;
  std::map<std::string, std::size_t> positions;
  for (const auto& device : devices) {
    const auto [position, is_new] = positions.try_emplace(host_of(device), hosts.size());
    if (is_new) hosts.push_back({position->first, {}, true});
    hosts[position->second].devices.push_back(id_of(device));
  }
  return host_list_text(hosts);
}

}  // namespace mndiag
