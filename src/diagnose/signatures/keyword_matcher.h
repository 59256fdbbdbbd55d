#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace oomless::diagnose {

/// Finds many short strings in one pass. It sees only letters, in either case, so that spaces, line
/// breaks and escapes inside a message do not hide it. RE2 does not say where each of a set
/// matched.
class KeywordMatcher {
 public:
  using State = std::uint32_t;

  /// Each keyword has one or more spellings, in lower-case letters.
  explicit KeywordMatcher(std::span<const std::vector<std::string>> keywords);

  /// Calls `hit(keyword, end)` for each keyword that ends in `text`. Returns the state to go on
  /// from.
  template <class Hit>
  State scan(std::string_view text, State state, Hit hit) const {
    const std::uint16_t* const next = next_.data();
    for (std::size_t at = 0; at < text.size(); ++at) {
      const unsigned column = columns_[static_cast<unsigned char>(text[at])];
      state = next[state * row_size + column];
      if (state < first_ending_ || column == 0) [[likely]]
        continue;
      for (const std::uint16_t keyword : endings_[state - first_ending_]) hit(keyword, at + 1);
    }
    return state;
  }

 private:
  static constexpr State row_size = 32;

  std::array<std::uint8_t, 256> columns_{};  ///< Zero for all but letters.
  std::vector<std::uint16_t> next_;
  State first_ending_ = 0;  ///< The states in which a keyword ends come last.
  std::vector<std::vector<std::uint16_t>> endings_;
};

}  // namespace oomless::diagnose
