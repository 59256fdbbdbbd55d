#pragma once

// The strings of JSON text. A long prompt is nearly all of a request, so they are read in blocks.

#include <cstddef>
#include <string_view>

namespace oomless::json {

struct StringEnd {
  std::size_t position = 0;  ///< After the closing quote, or at the end of a text that has none.

  /// It is closed, and its escapes and control characters are as JSON requires. Its encoding is not
  /// looked at.
  bool is_sound = true;
  bool is_ascii = false;  ///< Of a sound one.
};

/// Of the string that opens at `start`.
[[nodiscard]] StringEnd end_of_string(std::string_view text, std::size_t start);

/// The bytes that are not ASCII.
[[nodiscard]] std::size_t count_high_bytes(std::string_view text);

}  // namespace oomless::json
