// Slurm's map has a tree of switches, without ports, adapters or the number of cables.
#include <fmt/format.h>
#include <re2/re2.h>

#include <set>
#include <utility>

#include "results/model/failure.hpp"
#include "results/model/ranges.hpp"
#include "results/model/regex.hpp"
#include "results/model/text.hpp"
#include "results/topology/map_builder.hpp"
#include "results/topology/map_files.hpp"

namespace mndiag::topology {
namespace {

class SlurmReader {
 public:
  void read(std::string_view line) {
    static const RE2 setting(R"re((\w+)\s*=\s*"?([^\s"]*))re", RE2::Latin1);
    statement_ += trim(line.substr(0, line.find('#')));
    if (statement_.ends_with('\\')) return statement_.pop_back();
    const std::string statement = std::exchange(statement_, "");
    if (lower_case(statement).starts_with("include "))
      throw_usage("it includes another file; give the output of 'scontrol show topology' instead");
    Dictionary settings;
    re2::StringPiece rest = for_re2(statement);
    for (std::string key, value; RE2::FindAndConsume(&rest, setting, &key, &value);)
      settings[lower_case(key)] = value == "(null)" ? "" : value;
    if (!statement.empty() && settings.empty())
      throw_usage(fmt::format("{} is no setting of topology.conf", quote(statement)));
    const bool is_block = settings.contains("blockname");
    const std::string name = settings[is_block ? "blockname" : "switchname"];
    if (name.empty()) return;
    defined_.insert(name);
    if (is_block) parents_[name].insert("the network between blocks");
    // scontrol gives an upper switch all the nodes below it, too.
    for (const auto& child : names_in(settings["switches"])) parents_[child].insert(name);
    for (const auto& host : names_in(settings["switches"].empty() ? settings["nodes"] : ""))
      leaves_[host].insert(name);
  }

  // A host that is on several leaves does not say which adapter is on which, so they count as one.
  Topology finish() {
    MapBuilder builder(MapSource::slurm);
    for (const auto& [child, parents] : parents_) {
      if (!defined_.contains(child))
        throw_usage(
            fmt::format("{} is under {}, but has no line of its own", quote(child), quote(*parents.begin())));
    }
    std::set<std::pair<int, int>> trunks;
    const auto join_upward = [&](int lower, const std::string& name) {
      for (const auto& parent : parents_[name]) trunks.emplace(lower, builder.switch_named(parent));
    };
    for (const auto& [host, leaves] : leaves_) {
      const int leaf = builder.switch_named(fold_host_names({leaves.begin(), leaves.end()}));
      builder.add_cable({builder.adapter_of(host, ""), leaf});
      for (const auto& name : leaves) join_upward(leaf, name);
    }
    for (const auto& name : defined_) join_upward(builder.switch_named(name), name);
    for (const auto& [lower, upper] : trunks)
      builder.add_cable({.from = lower, .to = upper, .is_trunk = true});
    return std::move(builder.map);
  }

 private:
  std::vector<std::string> names_in(const std::string& list) {
    std::vector<std::string> names;
    static const RE2 item(R"(((?:[^,\[]|\[[^\]]*\]?)+))", RE2::Latin1);
    re2::StringPiece rest = for_re2(list);
    for (std::string pattern; RE2::FindAndConsume(&rest, item, &pattern);) {
      for (auto& name : expand_host_pattern(pattern)) names.push_back(std::move(name));
      if (listed_ + names.size() > most_cables)
        throw_usage(fmt::format("the map is past the limit of {} cables", most_cables));
    }
    listed_ += names.size();
    return names;
  }

  std::string statement_;
  std::set<std::string> defined_;
  std::map<std::string, std::set<std::string>> leaves_;   // By host.
  std::map<std::string, std::set<std::string>> parents_;  // By switch.
  std::size_t listed_ = 0;
};

}  // namespace

Topology parse_slurm_topology(std::string_view text) {
  SlurmReader reader;
  for_each_line(text, [&](std::string_view line) { reader.read(line); });
  return reader.finish();
}

}  // namespace mndiag::topology
