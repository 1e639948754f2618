#include "results/model/name.hpp"

#include <mutex>
#include <unordered_set>

namespace mndiag {
namespace {

struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;  // NOLINT(readability-identifier-naming)
};

const std::string* the_copy_of(std::string_view text) {
  static std::mutex mutex;
  static std::unordered_set<std::string, TextHash, std::equal_to<>> copies;
  const std::scoped_lock lock(mutex);
  const auto found = copies.find(text);
  return found != copies.end() ? &*found : &*copies.emplace(text).first;
}

}  // namespace

Name::Name(std::string_view text) : text_(the_copy_of(text)) {}

}  // namespace mndiag
