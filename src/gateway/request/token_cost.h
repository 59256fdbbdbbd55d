#pragma once

#include <optional>
#include <span>

#include "gateway/http/errors.h"
#include "gateway/upstream/effective_limits.h"
#include "gateway/upstream/prompt_size_cache.h"
#include "protocol/request.h"

namespace oomless::gateway {

/// The size of one prompt.
struct PromptSize {
  enum class Is {
    exact,
    at_least,
    at_most,      ///< A bound that may be far too high, even beyond the window.
    close_bound,  ///< A bound that `can_stand_in` for the exact size.
  };
  Tokens tokens;
  Is is = Is::exact;
  std::optional<PromptKey> key;  ///< For `note_prompt_size`.
  bool includes_media = false;   ///< Otherwise `token_cost` adds room for images and sounds.
};

/// What a request has to reserve.
struct TokenCost {
  admission::Demand demand;
  std::optional<Tokens> limit;  ///< An output limit that has to be written into the request.
};

/// The most output that the engine and `--max-output` allow, whatever the window.
[[nodiscard]] Tokens capped_limit(const EffectiveLimits& limits, const protocol::Request& request);

/// Rejects a request for more output than `--max-output` allows.
[[nodiscard]] HttpResult<> check_output_cap(const EffectiveLimits& limits, std::string_view field,
                                            std::optional<Tokens> limit);

/// Whether `bound` in place of the prompt's size would neither refuse `request` nor change its
/// output limit.
[[nodiscard]] bool can_stand_in(const EffectiveLimits& limits, const protocol::Request& request,
                                Tokens bound);

/// What `request` has to reserve, or why it can never run. `prompts` has one size for each prompt.
[[nodiscard]] HttpResult<TokenCost> token_cost(const EffectiveLimits& limits,
                                               const protocol::Request& request,
                                               std::span<const PromptSize> prompts);

/// The reservation for a request that may generate, and whose size is not known.
[[nodiscard]] admission::Demand worst_case_demand(const EffectiveLimits& limits);

}  // namespace oomless::gateway
