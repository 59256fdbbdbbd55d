#pragma once

// A trace of uncapped requests, replayed through the real scheduler against a model of an engine.

#include <cstdint>
#include <span>

namespace oomless::admission {

struct Arrival {
  double seconds = 0;
  std::uint64_t prompt = 0;
  std::uint64_t output = 0;
};

enum class Policy {
  oracle,  ///< Each request reserves its true length.
  leased,  ///< The gateway's default.
  strict,  ///< Each request reserves the window, as with serve's --no-pause.
};

struct Outcome {
  std::uint64_t good = 0;  ///< Begun within 10 s, never paused for over 5 s, and completed.
  std::uint64_t completed = 0;
  std::uint64_t failed = 0;  ///< Admitted, and then not completed.
  std::uint64_t pauses = 0;
  std::uint64_t overflows = 0;  ///< Steps in which the engine held more than its pool.
  double longest_pause = 0;
  double seconds = 0;
};

/// With the trace's times multiplied by `stretch`. A pool of 65,536 tokens, and a window of 16,384.
[[nodiscard]] Outcome replay(std::span<const Arrival> trace, Policy policy, double stretch);

/// The `stretch` at which requests arrive as fast as the engine ends them when it is never idle,
/// and is told their lengths.
[[nodiscard]] double sustainable_stretch(std::span<const Arrival> trace);

}  // namespace oomless::admission
