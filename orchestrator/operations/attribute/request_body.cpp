#include "orchestrator/operations/attribute/request_body.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <array>
#include <memory>

#include "orchestrator/operations/attribute/attempts.hpp"
#include "results/model/text.hpp"

namespace mndiag::attribution {
namespace {

void require_within(std::size_t bytes, std::size_t max_bytes) {
  if (bytes <= max_bytes) return;
  throw RestError(413, fmt::format("a request may have {} MiB; send a long log in parts", max_bytes >> 20U));
}

std::string inflated(std::string packed, std::size_t max_bytes) {
  constexpr int gzip_or_zlib = MAX_WBITS + 32;
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size())};
  if (inflateInit2(&stream, gzip_or_zlib) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  std::string text;
  std::array<char, 65536> block{};
  for (int status = Z_STREAM_END; status != Z_STREAM_END || stream.avail_in > 0;) {
    if (status == Z_STREAM_END) inflateReset(&stream);  // Files that were joined have several members.
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END)
      throw RestError(400, "the body is cut short, or is not packed as Content-Encoding says");
    text.append(block.data(), block.size() - stream.avail_out);
    require_within(text.size(), max_bytes);
  }
  return text;
}

}  // namespace

RequestBody::RequestBody(const BodyHeaders& headers, std::size_t max_bytes) : max_bytes_(max_bytes) {
  const std::string encoding = lower_case(headers.encoding);
  is_compressed_ = encoding == "gzip" || encoding == "deflate";
  if (encoding == "br" || encoding == "zstd") throw RestError(415, "pack the body with gzip, or not at all");
  if (lower_case(headers.type).starts_with("multipart/form-data"))
    throw RestError(415, "send JSON or the log itself, and not a form");
  require_within(parse_integer(headers.length).value_or(0), max_bytes);
}

void RequestBody::add(std::string_view piece) {
  bytes_sent_ += piece.size();
  if (bytes_sent_ <= max_bytes_) sent_ += piece;
}

std::string RequestBody::take() {
  require_within(bytes_sent_, max_bytes_);
  return is_compressed_ ? inflated(std::move(sent_), max_bytes_) : std::move(sent_);
}

}  // namespace mndiag::attribution
