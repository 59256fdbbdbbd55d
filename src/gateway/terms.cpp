#include "gateway/terms.h"

#include <algorithm>

#include <fmt/core.h>

#include "gateway/old_ollama.h"

namespace oomless::gateway {
namespace {

using admission::Growth;
using engine::Kind;

constexpr std::uint32_t usual_slots = 256;
constexpr Bytes usual_scratch = gibibytes(1);

/// For an engine that sets requests aside when it has been given too much.
constexpr Tokens usual_image_tokens{2048};

Terms common_terms(const Limits& limits) {
  return {.capacity = {.scratch = limits.scratch.value_or(usual_scratch)},
          .max_output = limits.max_output,
          .image_tokens = limits.image_tokens};
}

/// Each of its parallel requests has a context of its own.
void size_ollama(const Limits& limits, const engine::Reported& reported, Terms& terms,
                 std::vector<std::string>& assumptions) {
  terms.window =
      limits.max_context.value_or(reported.window.value_or(engine::ollama::usual_context));
  terms.own_window = terms.window;
  terms.capacity.slots = limits.max_sequences.value_or(reported.slots.value_or(1));
  terms.capacity.pool = limits.kv_tokens.value_or(terms.window * terms.capacity.slots);
  if (!limits.max_sequences && !reported.slots) {
    assumptions.emplace_back(
        "Ollama does not report OLLAMA_NUM_PARALLEL, so 1 is assumed: see --max-sequences");
  }
  if (!limits.max_context && !reported.window) {
    assumptions.push_back(
        fmt::format("Ollama does not report a context before a model is loaded, so {} is assumed: "
                    "see --max-context",
                    terms.window.value));
  }
}

}  // namespace

Terms make_terms(const Limits& limits, const engine::llama_cpp::Behaviour& behaviour,
                 const engine::llama_cpp::Properties& properties, bool can_continue) {
  Terms terms = common_terms(limits);
  terms.default_limit = behaviour.default_limit;
  admission::Capacity& capacity = terms.capacity;
  const Tokens all_windows = properties.window * properties.slots;
  // A window is at most the trained context, so a shared pool can be larger than it.
  const Tokens shared = std::max(properties.window, behaviour.pool.value_or(Tokens{}));
  capacity.pool = limits.kv_tokens.value_or(behaviour.shared_pool ? shared : all_windows);
  capacity.slots = std::min(limits.max_sequences.value_or(properties.slots), properties.slots);
  // Where every slot can be full at once, what one keeps harms no other.
  capacity.slots_keep_cells =
      behaviour.shared_pool && std::max(capacity.pool, shared) < all_windows;
  capacity.lone_prompt_starts_at_once = behaviour.continuous_batching;
  terms.window =
      std::min({properties.window, limits.max_context.value_or(Tokens::max()), capacity.pool});
  terms.own_window = properties.window;
  terms.engine_holds_to_window = terms.window == properties.window;
  const bool is_contended = terms.window * capacity.slots > capacity.pool;
  if (can_continue && is_contended && !limits.reserves_in_full && !behaviour.has_hidden_state)
    terms.growth = Growth::leased;
  return terms;
}

Terms make_terms(const Limits& limits, Kind kind, const engine::Reported& reported,
                 std::vector<std::string>& assumptions) {
  Terms terms = common_terms(limits);
  admission::Capacity& capacity = terms.capacity;
  if (kind == Kind::ollama) {
    size_ollama(limits, reported, terms, assumptions);
    return terms;
  }
  capacity.pool =
      limits.kv_tokens.value_or(reported.pool.value_or(reported.window.value_or(Tokens{})));
  capacity.slots = limits.max_sequences.value_or(reported.slots.value_or(usual_slots));
  terms.window = std::min({limits.max_context.value_or(Tokens::max()),
                           reported.window.value_or(Tokens::max()), capacity.pool});
  terms.own_window = reported.window.value_or(terms.window);
  if (!limits.kv_tokens && !reported.pool)
    assumptions.emplace_back(
        "the engine does not report its pool, so one window is assumed: see --kv-tokens");
  if (!limits.max_sequences && !reported.slots) {
    assumptions.push_back(fmt::format(
        "the engine does not report its sequences, so {} are assumed: see --max-sequences",
        usual_slots));
  }
  if ((kind == Kind::vllm || kind == Kind::sglang) && !limits.reserves_in_full) {
    terms.growth = Growth::evictable;
    terms.image_tokens = limits.image_tokens.value_or(usual_image_tokens);
  }
  return terms;
}

}  // namespace oomless::gateway
