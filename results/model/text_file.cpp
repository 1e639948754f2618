#include "results/model/text_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"

namespace mndiag {
namespace {

void append_utf8(std::string& text, std::uint32_t code) {
  const unsigned continuations = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::array<std::uint32_t, 4> lead{0, 0xc0, 0xe0, 0xf0};
  text += static_cast<char>(lead.at(continuations) | code >> (6 * continuations));
  for (unsigned i = continuations; i-- > 0;) text += static_cast<char>(0x80U | (code >> (6 * i) & 0x3fU));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](std::size_t i) -> std::uint32_t {
    const std::uint32_t first = static_cast<unsigned char>(bytes[i]);
    const std::uint32_t second = static_cast<unsigned char>(bytes[i + 1]);
    return big_endian ? first << 8U | second : second << 8U | first;
  };
  std::string text;
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
    std::uint32_t code = unit(i);
    if (code >= 0xd800 && code < 0xdc00 && i + 3 < bytes.size()) {
      i += 2;
      code = 0x10000 + ((code & 0x3ffU) << 10U | (unit(i) & 0x3ffU));
    }
    append_utf8(text, code);
  }
  return text;
}

std::string normalised(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    std::size_t length = 1;
    if (text.starts_with("\xef\xbb\xbf") || text.starts_with("\xe2\x80\x8b")) {
      length = 3;  // A byte-order mark, also where files were concatenated, or a zero-width space.
    } else if (text.starts_with("\xc2\xa0")) {
      result += ' ';
      length = 2;
    } else if (!text.starts_with("\r\n") && text != "\x1a") {
      result += text.front() == '\r' ? '\n' : text.front();
    }
    text.remove_prefix(length);
  }
  return result;
}

}  // namespace

std::string read_user_file(const std::string& path, std::string_view what, std::size_t max_bytes) {
  const auto refuse = [&](std::string_view cause) {
    throw_usage(fmt::format("cannot read the {} {}: {}", what, quote(path), cause),
                "Check the path and the file.");
  };
  // Standard input cannot be opened anew if it is a socket.
  const std::unique_ptr<FILE, int (*)(FILE*)> file(
      path == "/dev/stdin" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) refuse(std::strerror(errno));
  std::string bytes;
  std::string chunk(std::size_t{64} << 10U, '\0');
  while (bytes.size() <= max_bytes && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0)
    bytes.append(chunk, 0, std::fread(chunk.data(), 1, chunk.size(), file.get()));
  if (std::ferror(file.get()) != 0) refuse(std::strerror(errno));
  if (bytes.size() > max_bytes)
    refuse(fmt::format("it is larger than the limit of {} KiB", max_bytes >> 10U));

  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
    bytes = from_utf16(bytes, bytes[0] == '\xfe');
  if (bytes.find('\0') != std::string::npos) refuse("it is not text; save it as UTF-8");
  return normalised(bytes);
}

std::vector<NumberedLine> content_lines(std::string_view text) {
  std::vector<NumberedLine> lines;
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    const std::string_view content = trim(line.substr(0, line.find('#')));
    if (!content.empty()) lines.push_back({number, std::string(content)});
  }
  return lines;
}

}  // namespace mndiag
