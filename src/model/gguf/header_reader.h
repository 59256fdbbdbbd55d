#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "base/byte_source.h"
#include "base/units.h"

namespace oomless::model {

/// Reads the start of a file in order, in few large pieces, and never past its end or `limit`.
class HeaderReader {
 public:
  HeaderReader(ByteSource& source, Bytes limit) : source_(source), limit_(limit.value) {}

  [[nodiscard]] std::uint64_t position() const { return position_; }

  /// The next `count` bytes, which stay valid until the next call.
  [[nodiscard]] Result<std::string_view> take(std::uint64_t count) {
    const std::uint64_t end = buffer_start_ + buffer_.size();
    if (position_ > end || count > end - position_) TRY(refill(count));
    const std::string_view bytes(buffer_.data() + (position_ - buffer_start_), count);
    position_ += count;
    return bytes;
  }

  /// In the machine's byte order.
  template <class Number>
  [[nodiscard]] Result<Number> number() {
    Number value{};
    std::memcpy(&value, TRY(take(sizeof value)).data(), sizeof value);
    return value;
  }

  [[nodiscard]] Result<> skip(std::uint64_t count);

  /// Skips `count` strings, each of which follows its 64-bit length.
  [[nodiscard]] Result<> skip_strings(std::uint64_t count);

 private:
  [[nodiscard]] Result<> check(std::uint64_t count) const;
  [[nodiscard]] Result<> refill(std::uint64_t count);

  ByteSource& source_;
  std::uint64_t limit_;
  std::uint64_t position_ = 0;
  std::uint64_t buffer_start_ = 0;
  std::string buffer_;
};

}  // namespace oomless::model
