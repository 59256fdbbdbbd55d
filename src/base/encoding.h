#pragma once

// Bytes to UTF-8 text. Boost.Locale converts: unlike iconv, it loads no module at run time.

#include <bit>
#include <optional>
#include <string>
#include <string_view>

namespace oomless {

/// The byte order that a UTF-16 byte-order mark at the start of `bytes` names.
[[nodiscard]] std::optional<std::endian> utf16_order(std::string_view bytes);

/// Converts UTF-16 that arrives in pieces. Half a surrogate pair is dropped.
class Utf16Decoder {
 public:
  explicit Utf16Decoder(std::endian order) : order_(order) {}

  /// The text of `bytes`. A character that is cut at their end is held for the next call.
  [[nodiscard]] std::string feed(std::string_view bytes);

 private:
  std::endian order_;
  std::string held_;
};

/// A file as people save it: without its byte-order mark, and from UTF-16 if the mark says so.
[[nodiscard]] std::string as_utf8(std::string bytes);

/// Empty for a number that is no character.
[[nodiscard]] std::string utf8_of(char32_t character);

/// Removes the character that starts `text`, and returns it. Where the UTF-8 is broken there,
/// `text` stays as it is.
[[nodiscard]] std::optional<char32_t> take_character(std::string_view& text);

}  // namespace oomless
