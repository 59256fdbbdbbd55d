#pragma once

// Shared by this folder's readers of JSON only.

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace oomless::model {

/// A JSON object, as people save it: with a byte-order mark, or with Python's `Infinity` and `NaN`.
[[nodiscard]] Result<nlohmann::json> parse_object(std::string_view text);

/// Reads an object's members. A value of the wrong kind reads as absent, and is remembered.
class ConfigView {
 public:
  using Names = std::initializer_list<std::string_view>;

  /// Both outlive the view.
  ConfigView(const nlohmann::json& object, Result<>& status) : object_(object), status_(status) {}

  /// The first of `names` that is there and is not null.
  [[nodiscard]] const nlohmann::json& any(Names names) const;
  [[nodiscard]] bool has(Names names) const { return !any(names).is_null(); }

  [[nodiscard]] std::optional<std::uint64_t> count(Names names) const;
  [[nodiscard]] std::uint64_t required(Names names) const;
  [[nodiscard]] std::optional<bool> flag(Names names) const;
  [[nodiscard]] std::string text(Names names) const;
  [[nodiscard]] ConfigView child(Names names) const { return {any(names), status_}; }

  /// Another object, whose faults are remembered in the same place.
  [[nodiscard]] ConfigView beside(const nlohmann::json& other) const { return {other, status_}; }

  /// Whether the member is a list that holds `number`.
  [[nodiscard]] bool lists(std::string_view name, std::uint64_t number) const;

  [[nodiscard]] const nlohmann::json& object() const { return object_; }

 private:
  const nlohmann::json& object_;
  Result<>& status_;
};

}  // namespace oomless::model
