#pragma once

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace oomless {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

// Letters, digits and case are those of ASCII throughout, whatever the locale.
[[nodiscard]] constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
[[nodiscard]] constexpr bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
[[nodiscard]] constexpr bool is_in_identifier(char c) {
  return is_letter(c) || is_digit(c) || c == '_';
}

[[nodiscard]] constexpr char lower_char(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}
[[nodiscard]] std::string lower(std::string_view text);
[[nodiscard]] constexpr bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return a.size() == b.size() && std::ranges::equal(a, b, {}, lower_char, lower_char);
}
[[nodiscard]] constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
[[nodiscard]] constexpr bool is_one_of(std::string_view text,
                                       std::initializer_list<std::string_view> set) {
  return std::find(set.begin(), set.end(), text) != set.end();
}
[[nodiscard]] std::string_view trim(std::string_view text);

/// The pieces between separators, empty ones included.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);
[[nodiscard]] std::string join(std::span<const std::string> pieces, std::string_view separator);

/// `a, b or c`, with `last` for the "or".
[[nodiscard]] std::string in_series(std::span<const std::string> items, std::string_view last);

/// Whether `word` is among `words`, which spaces separate.
[[nodiscard]] bool lists_word(std::string_view words, std::string_view word);

/// Whether `word` is `NAME=VALUE`.
[[nodiscard]] bool is_assignment(std::string_view word);

/// In lower case, and without separators: the form in which names are compared.
[[nodiscard]] std::string letters_and_digits(std::string_view text);
[[nodiscard]] std::size_t edit_distance(std::string_view a, std::string_view b);

/// Sixteen hex digits that tell texts apart, the same in every release. It keeps no secret.
[[nodiscard]] std::string digest(std::string_view text);

/// The part of a path after its last slash.
[[nodiscard]] std::string_view base_name(std::string_view path);

/// The rest: empty, or ending in that slash.
[[nodiscard]] std::string_view folder_of(std::string_view path);

/// The number that is the whole of `text`.
template <class Number>
[[nodiscard]] std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

/// Someone else's text, made safe for a terminal or a log line: control characters and broken
/// UTF-8 become `\xNN`.
[[nodiscard]] std::string printable(std::string_view text);

/// `printable` in quotes, shortened where it is long.
[[nodiscard]] std::string in_quotes(std::string_view text);

/// `text` with the password and the query hidden, if it is a URL.
[[nodiscard]] std::string without_credentials(std::string_view text);

/// A command that a POSIX shell splits into exactly `words`.
[[nodiscard]] std::string shell_join(std::span<const std::string> words);

}  // namespace oomless
