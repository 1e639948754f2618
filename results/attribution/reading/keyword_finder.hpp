#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mndiag::attribution {

// Searches for hundreds of literal strings at once, without looking at every position: a keyword of seven
// bytes must cover one of the four-byte groups that start at every fourth. Shorter keywords shorten the
// stride for all.
class KeywordFinder {
 public:
  static constexpr std::size_t shortest_keyword = 4;

  KeywordFinder() = default;
  explicit KeywordFinder(std::vector<std::string> keywords);

  // Where a keyword starts, or npos. Keywords that overlap apart, it is the first in the text.
  [[nodiscard]] std::size_t find(std::string_view text) const;
  // The indices of the keywords that occur, perhaps repeated.
  [[nodiscard]] std::vector<std::size_t> find_all(std::string_view text) const;
  [[nodiscard]] const std::vector<std::string>& keywords() const { return keywords_; }

 private:
  // The part of a keyword, of up to seven bytes, that is sought first.
  struct Stretch {
    std::uint64_t bytes;
    std::uint32_t keyword;
    std::uint32_t offset;  // Within the keyword.
    std::uint32_t next;    // Another with the same hash, counting from one.
  };

  // Stops when `found(position, keyword)` returns true.
  template <class Found>
  void search(std::string_view text, const Found& found) const;

  std::vector<std::string> keywords_;
  std::size_t stride_ = 4;
  std::uint64_t stretch_mask_ = 0;
  std::vector<Stretch> stretches_;
  std::vector<std::uint8_t> has_group_;  // By hash. Small enough to stay in the fastest cache.
  std::vector<std::uint32_t> first_;     // Of the stretches, by hash, counting from one.
};

}  // namespace mndiag::attribution
