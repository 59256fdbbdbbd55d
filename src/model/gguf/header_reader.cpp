#include "model/gguf/header_reader.h"

#include <algorithm>

#include "base/quantity.h"

namespace oomless::model {
namespace {

// Pieces grow with the header, so that a remote one takes few round trips and wastes little.
constexpr std::uint64_t first_piece = std::uint64_t{128} << 10U;
constexpr std::uint64_t largest_piece = std::uint64_t{1} << 20U;

}  // namespace

Result<> HeaderReader::check(std::uint64_t count) const {
  if (count > source_.size() - position_) {
    return fail(
        "at byte {} the header needs {} more bytes, and the file has only {}: it is cut "
        "short or damaged",
        position_, count, source_.size() - position_);
  }
  if (count > limit_ - position_) {
    return fail("at byte {} the header passes the limit of {}", position_, format_size({limit_}));
  }
  return {};
}

Result<> HeaderReader::skip(std::uint64_t count) {
  TRY(check(count));
  position_ += count;
  return {};
}

Result<> HeaderReader::skip_strings(std::uint64_t count) {
  while (count > 0) {
    TRY(skip(TRY(number<std::uint64_t>())));
    --count;
    // A vocabulary is most of a header, so those that lie wholly in the buffer take a short cut.
    std::uint64_t at = position_ - buffer_start_;
    for (std::uint64_t size = 0; count > 0 && at + sizeof size <= buffer_.size(); --count) {
      std::memcpy(&size, buffer_.data() + at, sizeof size);
      if (size > buffer_.size() - at - sizeof size) break;
      at += sizeof size + size;
    }
    position_ = buffer_start_ + at;
  }
  return {};
}

Result<> HeaderReader::refill(std::uint64_t count) {
  TRY(check(count));
  const std::uint64_t wanted = std::max(count, std::clamp(position_, first_piece, largest_piece));
  buffer_.resize(std::min(wanted, std::min(source_.size(), limit_) - position_));
  buffer_start_ = position_;
  return source_.read(position_, buffer_);
}

}  // namespace oomless::model
