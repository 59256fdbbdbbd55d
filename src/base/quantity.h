#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/units.h"

namespace oomless {

/// Reads `24GiB`, `24 GB`, `16Gi`, `1.5g` or a number of bytes. Units with an `i` are powers of
/// 1024, and the others powers of 1000.
[[nodiscard]] Result<Bytes> parse_size(std::string_view text);

/// Reads `500ms`, `30s`, `5m`, `1h30m` or a number of seconds, up to a year.
[[nodiscard]] Result<Duration> parse_duration(std::string_view text);

/// `512 B`, `8.00 MiB`, `23.4 GiB`: three significant digits.
[[nodiscard]] std::string format_size(Bytes size);

/// `131,072`.
[[nodiscard]] std::string format_count(std::uint64_t count);

/// `250ms`, `30s`, `2m`.
[[nodiscard]] std::string format_duration(Duration duration);

}  // namespace oomless
