#pragma once

#include <optional>
#include <span>

#include "gateway/http/errors.h"
#include "gateway/upstream/effective_limits.h"
#include "protocol/request.h"

namespace oomless::gateway {

/// The size of one prompt.
struct PromptSize {
  enum class Is { exact, at_least, at_most };
  Tokens tokens;
  Is is = Is::exact;
};

/// What a request has to reserve.
struct TokenCost {
  admission::Demand demand;
  std::optional<Tokens> limit;  ///< An output limit that has to be written into the request.
};

/// Rejects a request for more output than `--max-output` allows.
[[nodiscard]] HttpResult<> check_output_cap(const EffectiveLimits& limits, std::string_view field,
                                            std::optional<Tokens> limit);

/// What `request` has to reserve, or why it can never run. `prompts` has one size for each prompt.
[[nodiscard]] HttpResult<TokenCost> token_cost(const EffectiveLimits& limits,
                                               const protocol::Request& request,
                                               std::span<const PromptSize> prompts);

/// The reservation for a request that may generate, and whose size is not known.
[[nodiscard]] admission::Demand worst_case_demand(const EffectiveLimits& limits);

}  // namespace oomless::gateway
