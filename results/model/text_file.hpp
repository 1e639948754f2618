#pragma once

#include <cstddef>
#include <streambuf>
#include <string>
#include <string_view>
#include <vector>

#include "results/model/decoding.hpp"

namespace mndiag {

// A file that a person wrote, as UTF-8 with "\n" line ends, whichever way it was saved: with a byte-order
// mark, as UTF-16, with CRLF or CR, with no-break spaces. Opening and reading throw a usage failure that
// calls the file `what`.
class UserFile final : public std::streambuf {
 public:
  UserFile(std::string path, std::string_view what, std::size_t max_bytes);
  UserFile(const UserFile&) = delete;
  UserFile& operator=(const UserFile&) = delete;
  ~UserFile() override;

  // Called now and then while any such file is slow or long to read. It may throw.
  static inline void (*while_reading)() = [] {};

 private:
  int_type underflow() override;
  std::string_view read_block();
  [[noreturn]] void refuse(std::string_view cause) const;

  std::string path_;
  std::string what_;
  std::size_t max_bytes_;
  std::size_t bytes_read_ = 0;
  bool has_ended_ = false;
  int descriptor_;
  NextBlock next_ = decoded([this] { return read_block(); });
  std::string block_;
  std::string held_back_;
  std::string text_;
};

// All of such a file.
std::string read_user_file(const std::string& path, std::string_view what, std::size_t max_bytes = 4U << 20U);

struct NumberedLine {
  std::size_t number;
  std::string text;
};

// The lines that say something: trimmed, and without "#" comments.
std::vector<NumberedLine> content_lines(std::string_view text);

}  // namespace mndiag
