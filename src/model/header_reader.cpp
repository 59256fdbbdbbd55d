#include "model/header_reader.h"

#include <algorithm>

#include "base/quantity.h"

namespace oomless::model {
namespace {

// Pieces grow with the header, so that a remote one takes few round trips and wastes little.
constexpr std::uint64_t first_piece = std::uint64_t{128} << 10U;
constexpr std::uint64_t largest_piece = std::uint64_t{2} << 20U;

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

Result<> HeaderReader::refill(std::uint64_t count) {
  TRY(check(count));
  const std::uint64_t wanted = std::max(count, std::clamp(position_, first_piece, largest_piece));
  buffer_.resize(std::min(wanted, std::min(source_.size(), limit_) - position_));
  buffer_start_ = position_;
  return source_.read(position_, buffer_);
}

}  // namespace oomless::model
