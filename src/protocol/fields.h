#pragma once

#include <cstdint>
#include <forward_list>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/json_text.h"

namespace oomless::protocol {

/// An index of the members of one JSON object, so that a look-up or an edit does not scan the text
/// again. Values are views of that text. An absent member and `null` both read as empty.
class Fields {
 public:
  /// `object` is valid JSON. Fails where a member that bears on memory is given twice or, for a
  /// server that `ignores_case`, in another case than lower.
  [[nodiscard]] static Result<Fields> read(std::string_view object, bool ignores_case = false,
                                           json::Shortcuts shortcuts = {});

  /// The first member of that name.
  [[nodiscard]] std::string_view operator[](std::string_view name) const {
    return may_have(name) ? first_value(name) : std::string_view();
  }

  /// The last member of that name, which is the one that a server takes.
  [[nodiscard]] std::string_view last(std::string_view name) const;

  /// True also for `null`.
  [[nodiscard]] bool has(std::string_view name) const {
    return may_have(name) && find(name) != nullptr;
  }

  [[nodiscard]] std::string_view first_of(std::initializer_list<std::string_view> names) const;

  /// Whether the member is there, and is not false, zero or empty.
  [[nodiscard]] bool is_set(std::string_view name) const {
    return may_have(name) && is_truthy(first_value(name));
  }

  /// The same for any of `names`, which spaces separate.
  [[nodiscard]] bool sets_any(std::string_view names) const;

  [[nodiscard]] Result<std::optional<std::int64_t>> integer(std::string_view name) const;

  /// The object with `edits` applied. Every other member is kept byte for byte.
  [[nodiscard]] std::string edited(const std::vector<json::Edit>& edits) const;

 private:
  /// A part of the object's text. It is half a view's size, since the index lasts as long as the
  /// request does.
  struct Span {
    std::uint32_t start = 0;
    std::uint32_t size = 0;
  };
  struct Member {
    Span name;  ///< Without its quotes.
    Span value;
  };

  /// Most look-ups are for a member that is absent. A one-word Bloom filter answers those, and for
  /// a literal name its bit is known at compile time.
  [[nodiscard]] static constexpr std::uint64_t bit_of(std::string_view name) {
    const std::size_t first = name.empty() ? 0 : static_cast<unsigned char>(name.front());
    return std::uint64_t{1} << ((first * 7 + name.size()) % 64);
  }
  [[nodiscard]] bool may_have(std::string_view name) const { return (filter_ & bit_of(name)) != 0; }

  [[nodiscard]] static bool is_truthy(std::string_view value);
  [[nodiscard]] std::string_view first_value(std::string_view name) const;
  [[nodiscard]] const Member* find(std::string_view name) const;
  [[nodiscard]] Span span_of(std::string_view part) const;
  [[nodiscard]] std::string_view text_of(Span span) const {
    return {object_ + span.start, span.size};
  }
  [[nodiscard]] std::string_view name_of(const Member& member) const;

  const char* object_ = nullptr;
  std::vector<Member> members_;
  std::uint64_t filter_ = 0;

  /// The names that had escapes, decoded, by where they start.
  std::forward_list<std::pair<std::uint32_t, std::string>> decoded_names_;
};

}  // namespace oomless::protocol
