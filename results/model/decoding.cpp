#include "results/model/decoding.hpp"

#include <iconv.h>

#include <bit>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <string>
#include <system_error>
#include <utility>

namespace mndiag {
namespace {

class Utf16Decoder {
 public:
  Utf16Decoder() {
    if (std::bit_cast<std::intptr_t>(converter_) == -1)
      throw std::system_error(errno, std::generic_category(), "iconv cannot read UTF-16");
  }
  Utf16Decoder(const Utf16Decoder&) = delete;
  Utf16Decoder& operator=(const Utf16Decoder&) = delete;
  ~Utf16Decoder() { iconv_close(converter_); }

  // A character that the block cuts in two comes with the next. One that is not valid is left out.
  std::string_view decode(std::string_view block) {
    unread_ += block;
    text_.resize(2 * unread_.size());
    char* from = unread_.data();
    char* to = text_.data();
    std::size_t left = unread_.size();
    std::size_t room = text_.size();
    for (; iconv(converter_, &from, &left, &to, &room) != 0 && errno == EILSEQ && left >= 2; left -= 2)
      from += 2;
    unread_.erase(0, unread_.size() - left);
    return {text_.data(), text_.size() - room};
  }

 private:
  iconv_t converter_ = iconv_open("UTF-8", "UTF-16");
  std::string unread_;
  std::string text_;
};

}  // namespace

NextBlock decoded(NextBlock source) {
  return [source = std::move(source), decoder = std::shared_ptr<Utf16Decoder>(), is_first = true]() mutable {
    for (;;) {
      const std::string_view block = source();
      if (std::exchange(is_first, false) && (block.starts_with("\xff\xfe") || block.starts_with("\xfe\xff")))
        decoder = std::make_shared<Utf16Decoder>();
      const std::string_view text = decoder ? decoder->decode(block) : block;
      if (!text.empty() || block.empty()) return text;
    }
  };
}

}  // namespace mndiag
