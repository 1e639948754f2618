#pragma once

#include <map>
#include <string>
#include <vector>

namespace mndiag::checks {

// Finds the odd hosts out, by which have each value of some trait.
class Tally {
 public:
  struct Group {
    std::string value;
    std::vector<std::string> hosts;
    // "2.1 on node[1-4]".
    [[nodiscard]] std::string text() const;
  };

  // An empty value is unknown, and differs from nothing.
  void add(const std::string& value, const std::string& host);
  // Null if `value` is more common than any other. Otherwise the commonest other.
  [[nodiscard]] const Group* rival_of(const std::string& value) const;
  [[nodiscard]] const std::map<std::string, Group>& groups() const { return groups_; }

 private:
  std::map<std::string, Group> groups_;
};

}  // namespace mndiag::checks
