#pragma once

#include <optional>
#include <span>

#include "admission/demand.h"
#include "engine/llama_cpp/serving.h"
#include "engine/openai/request.h"
#include "serve/options.h"
#include "serve/refusal.h"

namespace oomless::serve {

/// The limits in force: what the engine reported, as the command and the flags refine it.
struct Terms {
  admission::Capacity capacity;
  Tokens window;  ///< The most tokens in one sequence.
  bool engine_holds_to_window = false;
  std::optional<Tokens> max_output;
  std::optional<Tokens> default_limit;  ///< What the engine uses where a request names none.

  bool operator==(const Terms&) const = default;
};

/// `properties` is empty for a generic engine, which needs `limits.kv_tokens`.
[[nodiscard]] Terms make_terms(const Limits& limits, const engine::llama_cpp::Behaviour& behaviour,
                               const std::optional<engine::llama_cpp::Properties>& properties);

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

}  // namespace oomless::serve
