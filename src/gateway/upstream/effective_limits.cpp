#include "gateway/upstream/effective_limits.h"

namespace oomless::gateway {
namespace {

constexpr Bytes default_scratch = gibibytes(1);

/// For an engine that preempts, where too low a guess harms no request.
constexpr Tokens default_image_tokens{2048};

}  // namespace

EffectiveLimits effective_limits(const engine::ServingCapacity& capacity,
                                 const engine::ProtocolTraits& traits,
                                 const ModelOptions& options) {
  const ModelLimits& given = options.limits;
  EffectiveLimits limits{
      .capacity = {.pool = capacity.pool,
                   .slots = capacity.slots,
                   .slots_keep_cells = capacity.slots_keep_cells,
                   .lone_prompt_starts_at_once = capacity.lone_prompt_starts_at_once,
                   .saves_idle_slots = capacity.saves_idle_slots,
                   .scratch = given.scratch.value_or(default_scratch)},
      .window = capacity.window,
      .engine_window = capacity.engine_window,
      .engine_enforces_window = capacity.engine_enforces_window,
      .max_output = given.max_output,
      .default_limit = options.serving.default_limit,
      .image_tokens = given.image_tokens,
      .media_count_timeout = given.queue.timeout / 2};
  limits.resumption = capacity.resumption;
  if (capacity.pauses_answers) limits.growth = admission::Growth::leased;
  if (traits.preempts && !given.overrides.reserves_in_full) {
    limits.growth = admission::Growth::evictable;
    limits.image_tokens = given.image_tokens.value_or(default_image_tokens);
  }
  return limits;
}

}  // namespace oomless::gateway
