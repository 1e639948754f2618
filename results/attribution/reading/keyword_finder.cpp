#include "results/attribution/reading/keyword_finder.hpp"

#include <algorithm>
#include <cstring>

namespace mndiag::attribution {
namespace {

constexpr std::size_t group_size = KeywordFinder::shortest_keyword;
constexpr unsigned hash_bits = 15;

std::uint32_t group_at(const char* text) {
  std::uint32_t bytes = 0;
  std::memcpy(&bytes, text, sizeof bytes);
  return bytes;
}

std::uint32_t hash_of(std::uint32_t bytes) { return bytes * 0x9e3779b1U >> (32 - hash_bits); }

// Higher for a stretch that ordinary log lines are less likely to share.
int rarity(std::string_view stretch) {
  constexpr std::string_view commonest_first = " e0tr1anoi:s2lcd.CLNp/u[]m-hgfIOF";
  int sum = 0;
  for (const char c : stretch) sum += static_cast<int>(std::min(commonest_first.find(c), std::size_t{24}));
  return sum;
}

std::size_t rarest_stretch(std::string_view keyword, std::size_t length) {
  std::size_t best = 0;
  for (std::size_t start = 1; start + length <= keyword.size(); ++start) {
    if (rarity(keyword.substr(start, length)) > rarity(keyword.substr(best, length))) best = start;
  }
  return best;
}

}  // namespace

KeywordFinder::KeywordFinder(std::vector<std::string> keywords)
    : keywords_(std::move(keywords)), occupied_(1U << hash_bits), first_(1U << hash_bits) {
  for (const auto& keyword : keywords_) stride_ = std::min(stride_, keyword.size() - group_size + 1);
  for (std::uint32_t index = 0; index < keywords_.size(); ++index) {
    const std::size_t start = rarest_stretch(keywords_[index], stride_ + group_size - 1);
    for (std::size_t offset = start; offset < start + stride_; ++offset) {
      const std::uint32_t bytes = group_at(&keywords_[index][offset]);
      auto& first = first_[hash_of(bytes)];
      groups_.push_back({bytes, index, static_cast<std::uint32_t>(offset), first});
      first = static_cast<std::uint32_t>(groups_.size());
      occupied_[hash_of(bytes)] = 1;
    }
  }
}

template <class Found>
void KeywordFinder::search(std::string_view text, const Found& found) const {
  if (groups_.empty() || text.size() < group_size) return;
  const char* const data = text.data();
  const std::uint8_t* const occupied = occupied_.data();
  const std::size_t last = text.size() - group_size;
  const std::size_t stride = stride_;
  for (std::size_t at = 0; at <= last; at += stride) {
    const std::uint32_t bytes = group_at(data + at);
    if (occupied[hash_of(bytes)] == 0) continue;
    for (std::uint32_t next = first_[hash_of(bytes)]; next != 0; next = groups_[next - 1].next) {
      const Group& group = groups_[next - 1];
      if (group.bytes != bytes || group.offset > at) continue;
      const std::size_t start = at - group.offset;
      if (text.substr(start).starts_with(keywords_[group.keyword]) && found(start, group.keyword)) return;
    }
  }
}

std::size_t KeywordFinder::find(std::string_view text) const {
  std::size_t position = std::string_view::npos;
  search(text, [&](std::size_t start, std::size_t) {
    position = start;
    return true;
  });
  return position;
}

std::vector<std::size_t> KeywordFinder::find_all(std::string_view text) const {
  std::vector<std::size_t> indices;
  search(text, [&](std::size_t, std::size_t keyword) {
    indices.push_back(keyword);
    return false;
  });
  return indices;
}

}  // namespace mndiag::attribution
