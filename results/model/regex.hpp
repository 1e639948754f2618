#pragma once

#include <re2/re2.h>

#include <string_view>

namespace mndiag {

// RE2's view of text is its own class, Abseil's or the standard one, by version and distribution. Abseil's is
// not made from the standard one, so every std::string_view goes to RE2 through this.
inline re2::StringPiece for_re2(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace mndiag
