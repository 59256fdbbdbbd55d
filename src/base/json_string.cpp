#include "base/json_string.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <optional>

#include "base/text.h"

namespace oomless::json {
namespace {

// Every processor has narrow vectors. Wide ones are used where it has AVX2.
using NarrowLanes = std::uint8_t __attribute__((vector_size(16)));
using WideLanes = std::uint8_t __attribute__((vector_size(32)));

// In these, a byte beyond ASCII is negative, so the test for control characters finds it too.
using NarrowAsciiLanes = std::int8_t __attribute__((vector_size(16)));
using WideAsciiLanes = std::int8_t __attribute__((vector_size(32)));

constexpr std::size_t block_bytes = sizeof(WideLanes);

template <class Mask>
[[gnu::always_inline]] inline bool has_any(const Mask& mask) {
  std::array<std::uint64_t, sizeof(Mask) / 8> words{};
  std::memcpy(words.data(), &mask, sizeof(Mask));
  std::uint64_t all = 0;
#pragma GCC unroll 4
  for (const std::uint64_t word : words) all |= word;
  return all != 0;
}

/// Passes the groups of vectors that hold only ordinary characters, `\n` and `\"`.
template <class Lanes>
[[gnu::always_inline]] inline std::size_t skip_plain_lanes(std::string_view text, std::size_t at) {
  constexpr std::size_t group = sizeof(Lanes) * (sizeof(Lanes) == block_bytes ? 4 : 2);
  for (; at + group <= text.size(); at += group) {
    decltype(Lanes() < Lanes()) unusual{};
#pragma GCC unroll 4
    for (std::size_t place = 0; place < group; place += sizeof(Lanes)) {
      Lanes bytes;
      Lanes before;
      std::memcpy(&bytes, text.data() + at + place, sizeof(Lanes));
      std::memcpy(&before, text.data() + at + place - 1, sizeof(Lanes));
      unusual |= (bytes < ' ') | (((before == '\\') & (bytes != 'n')) ^ (bytes == '"'));
    }
    if (has_any(unusual)) break;
  }
  return at;
}

/// Takes the whole vectors off `text`, and counts their high bytes.
template <class Lanes>
[[gnu::always_inline]] inline std::size_t take_high_lanes(std::string_view& text) {
  constexpr std::size_t run = 255 * sizeof(Lanes);  // Each lane's count fits a byte.
  std::size_t count = 0;
  while (text.size() >= sizeof(Lanes)) {
    const std::size_t size = std::min(run, text.size() / sizeof(Lanes) * sizeof(Lanes));
    Lanes counts{};
#pragma GCC unroll 4
    for (std::size_t at = 0; at < size; at += sizeof(Lanes)) {
      Lanes bytes;
      std::memcpy(&bytes, text.data() + at, sizeof(Lanes));
      counts -= __builtin_convertvector(bytes > 0x7F, Lanes);
    }
    for (std::size_t lane = 0; lane < sizeof(Lanes); ++lane) count += counts[lane];
    text.remove_prefix(size);
  }
  return count;
}

#ifdef __x86_64__
const bool has_wide_lanes = __builtin_cpu_supports("avx2");
#define WITH_WIDE_LANES [[gnu::target("avx2")]]
#else
constexpr bool has_wide_lanes = false;
#define WITH_WIDE_LANES
#endif

WITH_WIDE_LANES std::size_t skip_plain_widely(std::string_view text, std::size_t at,
                                              bool only_ascii) {
  return only_ascii ? skip_plain_lanes<WideAsciiLanes>(text, at)
                    : skip_plain_lanes<WideLanes>(text, at);
}
WITH_WIDE_LANES std::size_t take_high_widely(std::string_view& text) {
  return take_high_lanes<WideLanes>(text);
}

/// The byte before `at` is not a backslash. The result is not inside an escape.
std::size_t skip_plain_blocks(std::string_view text, std::size_t at, bool only_ascii) {
  if (has_wide_lanes) at = skip_plain_widely(text, at, only_ascii);
  at = only_ascii ? skip_plain_lanes<NarrowAsciiLanes>(text, at)
                  : skip_plain_lanes<NarrowLanes>(text, at);
  return text[at - 1] == '\\' ? at - 1 : at;
}

std::optional<std::uint16_t> code_unit(std::string_view text) {
  constexpr std::size_t length = 6;
  std::uint16_t unit = 0;
  if (text.size() < length || !text.starts_with("\\u")) return std::nullopt;
  const std::string_view digits = text.substr(2, length - 2);
  if (std::from_chars(digits.begin(), digits.end(), unit, 16).ptr != digits.end())
    return std::nullopt;
  return unit;
}

/// Of the escape that `text` starts with. Zero for one that is not allowed.
std::size_t length_of_escape(std::string_view text) {
  if (text.size() < 2) return 0;
  if (text[1] != 'u') return contains(R"("\/bfnrt)", text.substr(1, 1)) ? 2 : 0;
  const auto is_half = [](std::optional<std::uint16_t> unit, unsigned first) {
    return unit && (*unit & 0xFC00U) == first;
  };
  const std::optional<std::uint16_t> unit = code_unit(text);
  if (!unit || is_half(unit, 0xDC00)) return 0;
  if (!is_half(unit, 0xD800)) return 6;
  return is_half(code_unit(text.substr(6)), 0xDC00) ? 12 : 0;
}

}  // namespace

[[gnu::noinline]] StringEnd end_of_string(std::string_view text, std::size_t start) {
  bool is_sound = true;
  bool is_ascii = true;
  std::size_t next_skip = start;
  for (std::size_t at = start + 1; at < text.size();) {
    const char c = text[at];
    if (c == '"') return {at + 1, is_sound, is_ascii};
    if (at >= next_skip && text[at - 1] != '\\') {
      at = skip_plain_blocks(text, at, is_ascii);
      next_skip = at + block_bytes;
    } else if (c == '\\') {
      const std::size_t length = length_of_escape(text.substr(at));
      is_sound &= length > 0;
      at += std::max<std::size_t>(length, 2);
    } else {
      is_sound &= static_cast<std::uint8_t>(c) >= ' ';
      is_ascii &= static_cast<std::uint8_t>(c) <= 0x7F;
      ++at;
    }
  }
  return {text.size(), false};
}

std::size_t count_high_bytes(std::string_view text) {
  const std::size_t count =
      has_wide_lanes ? take_high_widely(text) : take_high_lanes<NarrowLanes>(text);
  const auto is_high = [](char c) { return static_cast<std::uint8_t>(c) > 0x7F; };
  return count + static_cast<std::size_t>(std::ranges::count_if(text, is_high));
}

}  // namespace oomless::json
