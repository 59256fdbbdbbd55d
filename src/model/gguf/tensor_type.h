#pragma once

#include <cstdint>
#include <string_view>

#include "base/units.h"

namespace oomless::model {

/// One of ggml's storage formats: values are packed in blocks of a fixed size.
struct TensorType {
  std::uint32_t code;
  std::string_view name;
  std::uint32_t block_values;
  std::uint32_t block_bytes;

  [[nodiscard]] constexpr bool is_quantized() const { return block_values > 1; }
  [[nodiscard]] constexpr Bytes size_of(std::uint64_t values) const {
    return Bytes{block_bytes} * (values / block_values);
  }
};

// Null for a type that is not known.
[[nodiscard]] const TensorType* find_tensor_type(std::uint32_t code);
[[nodiscard]] const TensorType* find_tensor_type(std::string_view name);

}  // namespace oomless::model
