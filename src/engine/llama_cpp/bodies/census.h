#pragma once

#include <cstdint>
#include <string_view>

namespace oomless::engine::llama_cpp {

/// How much there is of each thing in a JSON value.
struct Census {
  std::uint64_t values = 0;    ///< Strings, names, objects, arrays and literals.
  std::uint64_t numbers = 0;   ///< They are not among `values`.
  std::uint64_t items = 0;     ///< Its own elements, apart from numbers.
  std::uint64_t text = 0;      ///< At least the bytes of its strings and names, decoded.
  std::uint64_t longest = 0;   ///< The same, of one string.
  std::uint64_t unbroken = 0;  ///< About how much of `text` is in very long words.
  std::uint64_t media = 0;     ///< The bytes of base64, which are not among `text`.
  std::uint64_t images = 0;    ///< Those whose size could be read.
  std::uint64_t pixels = 0;
  std::uint64_t most_pixels = 0;  ///< Of one image.

  /// At least the values in the arguments of tool calls, which are JSON inside a string.
  std::uint64_t quoted_values = 0;
};

/// It reads `value` once and allocates next to nothing, whether or not that is valid JSON.
[[nodiscard]] Census take_census(std::string_view value);

}  // namespace oomless::engine::llama_cpp
