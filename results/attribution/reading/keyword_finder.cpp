#include "results/attribution/reading/keyword_finder.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

namespace mndiag::attribution {
namespace {

constexpr std::size_t group_size = KeywordFinder::shortest_keyword;
constexpr unsigned hash_bits = 15;

std::uint32_t hash_of_group(const char* text) {
  std::uint32_t bytes = 0;
  std::memcpy(&bytes, text, sizeof bytes);
  return bytes * 0x9e3779b1U >> (32 - hash_bits);
}

// Filled up with zeros at the text's end.
std::uint64_t word_at(std::string_view text, std::size_t at) {
  std::uint64_t bytes = 0;
  if (at + sizeof bytes <= text.size()) {
    std::memcpy(&bytes, text.data() + at, sizeof bytes);
  } else {
    std::memcpy(&bytes, text.data() + at, text.size() - at);
  }
  return bytes;
}

std::uint64_t hash_of(std::uint64_t bytes) { return bytes * 0x9e3779b97f4a7c15U >> (64 - hash_bits); }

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
    : keywords_(std::move(keywords)), has_group_(1U << hash_bits), first_(1U << hash_bits) {
  for (const auto& keyword : keywords_) stride_ = std::min(stride_, keyword.size() - group_size + 1);
  const std::size_t length = stride_ + group_size - 1;
  std::memset(&stretch_mask_, 0xff, length);
  for (std::uint32_t index = 0; index < keywords_.size(); ++index) {
    const std::size_t start = rarest_stretch(keywords_[index], length);
    const std::string_view stretch = std::string_view(keywords_[index]).substr(start, length);
    for (std::size_t offset = 0; offset < stride_; ++offset) has_group_[hash_of_group(&stretch[offset])] = 1;
    auto& first = first_[hash_of(word_at(stretch, 0))];
    stretches_.push_back({word_at(stretch, 0), index, static_cast<std::uint32_t>(start), first});
    first = static_cast<std::uint32_t>(stretches_.size());
  }
}

// The first two passes note places without branching on them, since no processor can predict where they are.
template <class Found>
void KeywordFinder::search(std::string_view text, const Found& found) const {
  constexpr std::size_t batch = 256;
  if (stretches_.empty() || text.size() < group_size) return;
  std::array<std::size_t, batch> groups;
  std::array<std::size_t, batch * group_size> starts;
  const std::uint8_t* const has_group = has_group_.data();
  const std::size_t stride = stride_;
  const std::size_t end = text.size() - group_size + 1;
  for (std::size_t at = 0; at < end;) {
    std::size_t group_count = 0;
#pragma GCC unroll 8
    for (std::size_t left = std::min(batch, (end - at + stride - 1) / stride); left != 0;
         --left, at += stride) {
      groups[group_count] = at;
      group_count += has_group[hash_of_group(text.data() + at)];
    }
    std::size_t start_count = 0;
    for (const std::size_t group : std::span(groups).first(group_count)) {
      for (std::size_t start = group - std::min(group, stride - 1); start <= group; ++start) {
        starts[start_count] = start;
        start_count += first_[hash_of(word_at(text, start) & stretch_mask_)] != 0 ? 1 : 0;
      }
    }
    for (const std::size_t start : std::span(starts).first(start_count)) {
      const std::uint64_t word = word_at(text, start) & stretch_mask_;
      for (std::uint32_t next = first_[hash_of(word)]; next != 0; next = stretches_[next - 1].next) {
        const Stretch& stretch = stretches_[next - 1];
        if (stretch.bytes == word && stretch.offset <= start &&
            text.substr(start - stretch.offset).starts_with(keywords_[stretch.keyword]) &&
            found(start - stretch.offset, stretch.keyword))
          return;
      }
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
