#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"

namespace oomless::measure {

inline constexpr std::uint64_t max_concurrency = 4096;
inline constexpr Tokens max_tokens{1U << 24U};

/// One request to send, by its sizes.
struct Request {
  Tokens prompt;
  Tokens output;
  Duration due{};                     ///< From the start of its wave.
  std::vector<std::uint64_t> blocks;  ///< Prompts that start with the same ids share those blocks.
  bool cancels_at_first_token = false;  ///< It hangs up at its first token.
  std::string messages;                 ///< JSON, in place of a made-up prompt. Its answer is kept.
};

/// Times are seconds from when it was due.
struct RequestResult {
  enum class Kind { abandoned, completed, rejected, failed };

  Kind kind = Kind::abandoned;
  std::string reason;  ///< Our own words: an engine's error may quote the prompt.
  std::optional<double> first_token;
  double end = 0;
  std::optional<double> queued;
  std::optional<Tokens> prompt;  ///< As the engine counted it.
  Tokens output;
  int status = 0;
  std::string text;
};

/// Requests that were sent together, or by one schedule.
struct Wave {
  std::vector<RequestResult> results;
  std::uint64_t in_flight = 0;  ///< These three are peaks.
  std::uint64_t overlap = 0;
  Tokens held;
  double seconds = 0;
  double busy_seconds = 0;  ///< Of the generator's own CPU.
  double worst_lag = 0;     ///< Behind the schedule.
};

}  // namespace oomless::measure
