#pragma once

#include <span>

#include "gateway/request/token_cost.h"

namespace oomless::gateway {

/// The engine's host RAM that `request` takes while it runs, or why it can never run. `held` is the
/// prompt tokens that it holds at once, and `limit` the output limit that the engine will apply.
[[nodiscard]] HttpResult<Bytes> scratch_cost(const EffectiveLimits& limits,
                                             const protocol::Request& request,
                                             std::span<const PromptSize> prompts, Tokens held,
                                             Tokens limit);

}  // namespace oomless::gateway
