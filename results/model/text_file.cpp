#include "results/model/text_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <iterator>
#include <utility>

#include "results/model/failure.hpp"
#include "results/model/text.hpp"

namespace mndiag {
namespace {

// A '#' starts none inside double quotes, nor in a name such as Rack #2.
std::string_view without_comment(std::string_view line) {
  bool is_quoted = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '"') is_quoted = !is_quoted && line.find('"', at + 1) != std::string_view::npos;
    if (line[at] != '#' || is_quoted) continue;
    const bool numbers_a_rack =
        lower_case(line.substr(at < 5 ? 0 : at - 5, std::min<std::size_t>(at, 5))) == "rack " &&
        parse_integer(line.substr(at + 1, 1));
    if (!numbers_a_rack) return line.substr(0, at);
  }
  return line;
}

std::string normalised(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto is_plain = [](char c) {
      return static_cast<unsigned char>(c) < 0x80 && c != '\r' && c != '\x1a';
    };
    std::size_t length = 1;
    if (is_plain(text.front())) {
      length = std::ranges::find_if_not(text, is_plain) - text.begin();
      result += text.substr(0, length);
    } else if (text.starts_with("\xef\xbb\xbf") || text.starts_with("\xe2\x80\x8b")) {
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

// Standard input cannot be opened anew if it is a socket. Without O_NONBLOCK, a pipe that has no writer yet
// could not be given up.
UserFile::UserFile(std::string path, std::string_view what, std::size_t max_bytes)
    : path_(std::move(path)),
      what_(what),
      max_bytes_(max_bytes),
      descriptor_(path_ == "/dev/stdin" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                        : open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)) {
  if (descriptor_ < 0) refuse(std::strerror(errno));
}

UserFile::~UserFile() { close(descriptor_); }

void UserFile::refuse(std::string_view cause) const {
  throw_usage(fmt::format("cannot read the {} {}: {}", what_, quote(path_), cause),
              "Check the path and the file.");
}

std::string_view UserFile::read_block() {
  constexpr std::size_t block_bytes = std::size_t{64} << 10U;
  constexpr std::size_t long_file_bytes = std::size_t{16} << 20U;
  constexpr int wait_ms = 200;
  block_.resize(block_bytes);
  std::size_t size = 0;
  while (size < block_bytes && !has_ended_) {
    pollfd readable{descriptor_, POLLIN, 0};
    const bool is_ready = poll(&readable, 1, wait_ms) > 0;
    if (!is_ready || bytes_read_ > long_file_bytes) while_reading();
    if (!is_ready) continue;
    const ssize_t count = read(descriptor_, &block_[size], block_bytes - size);
    if (count < 0 && errno != EINTR && errno != EAGAIN) refuse(std::strerror(errno));
    has_ended_ = count == 0;
    size += std::max<ssize_t>(count, 0);
  }
  bytes_read_ += size;
  if (bytes_read_ > max_bytes_)
    refuse(fmt::format("it is larger than the limit of {} KiB", max_bytes_ >> 10U));
  return {block_.data(), size};
}

UserFile::int_type UserFile::underflow() {
  for (text_.clear(); text_.empty();) {
    const std::string_view block = next_();
    if (block.empty() && held_back_.empty()) return traits_type::eof();
    if (block.find('\0') != std::string_view::npos) refuse("it is not text; save it as UTF-8");
    // Up to a plain character, so that nothing that is replaced is cut in two.
    const auto is_plain = [](unsigned char c) { return c >= ' ' && c < 0x80; };
    const std::size_t whole = std::find_if(block.rbegin(), block.rend(), is_plain).base() - block.begin();
    if (whole > 0 || block.empty())
      text_ = normalised(std::exchange(held_back_, "").append(block.substr(0, whole)));
    held_back_ += block.substr(whole);
  }
  setg(text_.data(), text_.data(), text_.data() + text_.size());
  return traits_type::to_int_type(text_.front());
}

std::string read_user_file(const std::string& path, std::string_view what, std::size_t max_bytes) {
  UserFile file(path, what, max_bytes);
  return {std::istreambuf_iterator<char>(&file), {}};
}

std::vector<NumberedLine> content_lines(std::string_view text) {
  std::vector<NumberedLine> lines;
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    const std::string_view content = trim(without_comment(line));
    if (!content.empty()) lines.push_back({number, std::string(content)});
  }
  return lines;
}

}  // namespace mndiag
