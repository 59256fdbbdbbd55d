#pragma once

#include <optional>
#include <span>

#include "gateway/refusal.h"
#include "gateway/terms.h"
#include "protocol/openai/request.h"

namespace oomless::gateway {

/// The size of one prompt.
struct PromptSize {
  enum class Is { exact, at_least, at_most };
  Tokens tokens;
  Is is = Is::exact;
};

struct Price {
  admission::Demand demand;
  std::optional<Tokens> limit;  ///< An output limit that has to be written into the request.
};

/// Refuses a request for more output than `--max-output` allows.
[[nodiscard]] Granted<> check_output_cap(const Terms& terms, std::string_view field,
                                         std::optional<Tokens> limit);

/// What `request` has to reserve, or why it can never run. `prompts` has one size for each prompt.
[[nodiscard]] Granted<Price> price(const Terms& terms, const engine::openai::Request& request,
                                   std::span<const PromptSize> prompts);

/// The reservation for a request that may generate, and whose size is not known.
[[nodiscard]] admission::Demand worst_case_demand(const Terms& terms);

}  // namespace oomless::gateway
