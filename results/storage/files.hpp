// These throw std::system_error, with the path in the message.
#pragma once

#include <filesystem>
#include <string_view>

#include "results/model/text.hpp"

namespace mndiag::storage {

// Makes a file's contents.
using Writer = std::function<void(const TextSink&)>;

// A reader sees the old contents or the new, whole, even after a crash or with a full disk.
void write_atomically(const std::filesystem::path& path, std::string_view contents);

void write_atomically(const std::filesystem::path& path, const Writer& write);

void append_to_file(const std::filesystem::path& path, std::string_view contents);
void append_to_file(const std::filesystem::path& path, const Writer& write);

}  // namespace mndiag::storage
