#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace oomless::model {

/// The shape of a popular model, for planning with no network.
struct BuiltIn {
  std::string_view name;
  std::string_view repository;
  std::string_view type;
  std::uint32_t width, layers, heads, kv_heads, inner_width, vocabulary, context;
  std::string_view more;  ///< Further members of its config.

  [[nodiscard]] std::string config() const;
};

[[nodiscard]] std::span<const BuiltIn> all_built_in();

/// By its name, in any case and with any separators, or by its repository. Null if there is none.
[[nodiscard]] const BuiltIn* find_built_in(std::string_view name);
[[nodiscard]] const BuiltIn& nearest_built_in(std::string_view name);

}  // namespace oomless::model
