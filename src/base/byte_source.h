#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/error.h"

namespace oomless {

/// Bytes that can be read at any offset. Parsers take one, and so never touch a disk or a network.
class ByteSource {
 public:
  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  [[nodiscard]] virtual std::uint64_t size() const = 0;

  /// Fills all of `out` from `offset`. The caller keeps the range within `size()`.
  [[nodiscard]] virtual Result<> read(std::uint64_t offset, std::span<char> out) = 0;
};

using OpenSource = std::function<Result<std::unique_ptr<ByteSource>>(const std::string& name)>;

}  // namespace oomless
