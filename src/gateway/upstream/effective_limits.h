#pragma once

#include <optional>

#include "admission/demand.h"
#include "gateway/options.h"

namespace oomless::gateway {

/// The limits in force: what the engine reported, as the command and the flags refine it.
struct EffectiveLimits {
  admission::Capacity capacity;
  Tokens window;         ///< The most tokens in one sequence.
  Tokens engine_window;  ///< What the engine would allow a prompt that the gateway cannot count.
  bool engine_enforces_window = false;
  std::optional<Tokens> max_output;
  std::optional<Tokens> default_limit;  ///< What the engine uses where a request names none.
  std::optional<Tokens> image_tokens;   ///< Empty where an image may fill the window.
  admission::Growth growth = admission::Growth::none;
  engine::Resumption resumption;
  engine::CountingSupport counting;
  Duration media_count_timeout{};  ///< After it, an image is taken to fill the window.

  bool operator==(const EffectiveLimits&) const = default;
};

/// Adds the gateway's own bounds to an engine's capacity, and chooses how reservations may grow.
[[nodiscard]] EffectiveLimits effective_limits(const engine::ServingCapacity& capacity,
                                               const engine::ProtocolTraits& traits,
                                               const ModelOptions& options);

}  // namespace oomless::gateway
