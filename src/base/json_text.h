#pragma once

// JSON as text: finding and replacing members without decoding the rest, so that whatever a client
// sent reaches the engine byte for byte. A value is the span of text that spells it; an empty one
// is absent. On text that is not JSON the results mean nothing, but are safe.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace oomless::json {

inline constexpr std::size_t max_depth = 256;

/// Strings of a text that are known to end where they do, in order. They are not read again.
using Shortcuts = std::span<const std::string_view>;

/// Fails unless `text` is one JSON value within `max_depth`. The error quotes none of the text.
[[nodiscard]] Result<> validate(std::string_view text);

struct Survey {
  std::vector<std::string_view> long_strings;
  bool is_ascii = true;
};

/// Fails as `validate` does, and else finds the long strings. It is faster on a text that is mostly
/// those, since the parser is spared decoding them.
[[nodiscard]] Result<Survey> survey(std::string_view text);

/// Walks the members of an object, or the elements of an array. Any other value has none.
class Items {
 public:
  explicit Items(std::string_view container, Shortcuts shortcuts = {});

  /// Moves to the next item. False at the end.
  [[nodiscard]] bool next();

  [[nodiscard]] bool has_name(std::string_view name) const;
  [[nodiscard]] std::string_view quoted_name() const { return name_; }
  [[nodiscard]] std::string_view value() const { return value_; }

 private:
  Shortcuts shortcuts_;
  std::string_view rest_;
  std::string_view name_;
  std::string_view value_;
  bool is_object_ = false;
};

/// Walks all of a text in one pass, however it is nested. It stops beyond `max_depth`.
class Lexer {
 public:
  enum class Kind { open, close, name, scalar };

  explicit Lexer(std::string_view text) : rest_(text) {}

  /// Moves to the next token. False at the end.
  [[nodiscard]] bool next();

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] std::string_view text() const { return text_; }

  /// The objects and arrays around the token. A bracket is outside its own.
  [[nodiscard]] std::size_t depth() const { return kind_ == Kind::open ? depth_ - 1 : depth_; }

 private:
  std::string_view rest_;
  std::string_view text_;
  Kind kind_ = Kind::scalar;
  std::size_t depth_ = 0;
};

/// The last member called `name`, which is the one that engines use. `null` counts as absent.
[[nodiscard]] std::string_view member(std::string_view object, std::string_view name);

[[nodiscard]] inline bool is_string(std::string_view value) { return value.starts_with('"'); }
[[nodiscard]] inline bool is_array(std::string_view value) { return value.starts_with('['); }
[[nodiscard]] inline bool is_object(std::string_view value) { return value.starts_with('{'); }
[[nodiscard]] bool is_number(std::string_view value);

/// A whole number, also where it is spelled `16.0` or `1e3`. One beyond 2^62 becomes 2^62.
[[nodiscard]] std::optional<std::int64_t> to_integer(std::string_view value);

/// The same for a number of things, where that is above zero.
[[nodiscard]] std::optional<std::uint64_t> to_count(std::string_view value);

/// The text of a string, and nothing for any other value.
[[nodiscard]] std::string to_text(std::string_view value);
[[nodiscard]] std::string quote(std::string_view text);

/// A member to set, or with an empty value to remove.
struct Edit {
  std::string_view name;
  std::string value;
};
/// What is not an object counts as an empty one.
[[nodiscard]] std::string edited(std::string_view object, const std::vector<Edit>& edits);

}  // namespace oomless::json
