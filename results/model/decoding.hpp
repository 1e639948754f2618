#pragma once

#include <functional>
#include <string_view>

namespace mndiag {

// Gives the next block of a stream, which stays valid until the next call; empty at the end.
using NextBlock = std::function<std::string_view()>;

// The same stream in UTF-8, if it starts with the byte-order mark of UTF-16, and otherwise as it is. Its
// first block must hold that mark whole.
NextBlock decoded(NextBlock source);

}  // namespace mndiag
