#include "serve/pricing.h"

#include <algorithm>
#include <limits>

#include <fmt/core.h>

namespace oomless::serve {
namespace {

using engine::openai::Api;
using engine::openai::Request;

Refused too_long(const Request& request, Tokens maximum, std::string_view figures) {
  return refused(400, "context_length_exceeded",
                 fmt::format("This model's maximum context length is {} tokens. However, {}.",
                             maximum.value, figures),
                 request.api == Api::chat ? "messages" : "prompt");
}

Granted<> check_prompt(const Terms& terms, const Request& request, PromptSize prompt) {
  // llama-server aborts on an empty prompt with several choices.
  if (prompt.tokens == Tokens{}) return invalid_request("The prompt has no tokens.", "prompt");
  if (prompt.is == PromptSize::Is::at_most || prompt.tokens < terms.window) return {};
  const std::string output =
      request.limit ? fmt::format("{} tokens of output", request.limit->value) : "any output";
  return too_long(
      request, terms.window,
      fmt::format("your prompt has {}{} tokens, which leaves no room for {}. Shorten the prompt",
                  prompt.is == PromptSize::Is::at_least ? "at least " : "", prompt.tokens.value,
                  output));
}

/// The limit that the engine will apply if the request is sent as it is.
Tokens engine_limit(const Terms& terms, const Request& request) {
  // Even a limit of zero yields a token.
  return std::max(request.limit.value_or(terms.default_limit.value_or(Tokens::max())), Tokens{1});
}

/// For an engine that cannot count: prompts are upper bounds, which must refuse nothing.
Price price_by_bound(const Terms& terms, const Request& request,
                     std::span<const PromptSize> prompts, Tokens limit) {
  Price price;
  admission::Demand& demand = price.demand;
  for (const PromptSize& prompt : prompts) {
    demand.prompt += std::min(prompt.tokens, terms.window);
    demand.need += std::min(prompt.tokens + limit, terms.window) * request.choices;
  }
  demand.need = std::min(demand.need, terms.capacity.pool);
  demand.prompt = std::min(demand.prompt, demand.need);
  demand.sequences = static_cast<std::uint32_t>(std::min<std::uint64_t>(
      std::min<std::uint64_t>(request.choices, terms.capacity.slots) * prompts.size(),
      terms.capacity.slots));
  if (limit < engine_limit(terms, request)) price.limit = limit;
  return price;
}

}  // namespace

Terms make_terms(const Limits& limits, const engine::llama_cpp::Behaviour& behaviour,
                 const std::optional<engine::llama_cpp::Properties>& properties) {
  constexpr std::uint32_t generic_slots = 256;
  Terms terms{.max_output = limits.max_output, .default_limit = behaviour.default_limit};
  admission::Capacity& capacity = terms.capacity;
  if (!properties) {
    capacity.pool = limits.kv_tokens.value_or(Tokens{});
    capacity.slots = limits.max_sequences.value_or(generic_slots);
    terms.window = std::min(limits.max_context.value_or(capacity.pool), capacity.pool);
    return terms;
  }
  const Tokens all_windows = properties->window * properties->slots;
  // A window is at most the trained context, so a shared pool can be larger than it.
  const Tokens shared = std::max(properties->window, behaviour.pool.value_or(Tokens{}));
  capacity.pool = limits.kv_tokens.value_or(behaviour.shared_pool ? shared : all_windows);
  capacity.slots = std::min(limits.max_sequences.value_or(properties->slots), properties->slots);
  // Where every slot can be full at once, what one keeps harms no other.
  capacity.slots_keep_cells =
      behaviour.shared_pool && std::max(capacity.pool, shared) < all_windows;
  capacity.lone_prompt_starts_at_once = behaviour.continuous_batching;
  terms.window =
      std::min({properties->window, limits.max_context.value_or(Tokens::max()), capacity.pool});
  terms.engine_holds_to_window = terms.window == properties->window;
  return terms;
}

Granted<> check_output_cap(const Terms& terms, std::string_view field,
                           std::optional<Tokens> limit) {
  if (!terms.max_output || !limit || *limit <= *terms.max_output) return {};
  return invalid_request(fmt::format("'{}' is {}, and this server allows at most {} output tokens.",
                                     field, limit->value, terms.max_output->value),
                         field);
}

Granted<Price> price(const Terms& terms, const Request& request,
                     std::span<const PromptSize> prompts) {
  const Tokens pool = terms.capacity.pool;
  Tokens limit = std::min(engine_limit(terms, request), terms.max_output.value_or(Tokens::max()));
  Tokens longest;
  Tokens all_prompts;
  for (const PromptSize& prompt : prompts) {
    TRY(check_prompt(terms, request, prompt));
    longest = std::max(longest, prompt.tokens);
    all_prompts += prompt.tokens;
  }
  if (prompts.front().is == PromptSize::Is::at_most) {
    return price_by_bound(terms, request, prompts, limit);
  }
  if (request.choices > terms.capacity.slots) {
    return invalid_request(fmt::format("'n' is {}, and this server runs at most {} sequences.",
                                       request.choices, terms.capacity.slots),
                           "n");
  }

  // llama-server keeps only the low 32 bits of a limit, and would cut the answer at random.
  if (request.limit > Tokens{std::numeric_limits<std::int32_t>::max()}) {
    limit = std::min(limit, terms.window);
  }
  Price price{.demand = {.prompt = longest, .slot = request.slot}};
  admission::Demand& demand = price.demand;
  demand.batches_alone = request.has_adapters;
  demand.one_slot_only =
      prompts.size() > 1 && request.choices == 1 && terms.capacity.slots_keep_cells;
  const Tokens room = terms.window - longest;
  const bool reaches_window = limit >= room;
  if (reaches_window && !terms.engine_holds_to_window) limit = room;

  // The sequences that can hold cells at the same time, and their prompts.
  const std::uint64_t sequences = demand.one_slot_only ? 1 : request.choices * prompts.size();
  const Tokens held = demand.one_slot_only ? longest : all_prompts;
  demand.need = held + std::min(limit, room) * sequences;
  if (!demand.one_slot_only && prompts.size() > 1) {
    demand.need = {};
    for (const PromptSize& prompt : prompts) {
      demand.need +=
          prompt.tokens + std::min(limit, terms.window - prompt.tokens) * request.choices;
    }
  }
  if (demand.need > pool && !terms.capacity.slots_keep_cells && terms.engine_holds_to_window &&
      terms.window * terms.capacity.slots <= pool) {
    demand.need =
        pool;  // The engine queues what its slots cannot take, and each has a whole window.
  } else if (demand.need > pool && reaches_window && held + Tokens{sequences} <= pool) {
    limit = (pool - held) / sequences;  // The choices would run until they had filled the pool.
    demand.need = held + limit * sequences;
  } else if (demand.need > pool) {
    return too_long(
        request, pool,
        fmt::format("you requested {} tokens: {} in the prompt and {} for each of {} "
                    "sequences. Ask for fewer or shorter answers",
                    demand.need.value, held.value, std::min(limit, room).value, sequences));
  }
  demand.sequences =
      static_cast<std::uint32_t>(std::min<std::uint64_t>(sequences, terms.capacity.slots));
  if (prompts.size() > 1 && !demand.one_slot_only && terms.capacity.slots_keep_cells) {
    demand.sequences = terms.capacity.slots;  // It moves between slots, unannounced.
  }
  if (request.has_media) {  // Only the engine's encoder knows how many tokens an image takes.
    demand.need = std::min(terms.window * sequences, pool);
    demand.prompt = terms.window;
  }
  if (limit < engine_limit(terms, request)) price.limit = limit;
  return price;
}

admission::Demand worst_case_demand(const Terms& terms) {
  const bool slots_are_apart =
      terms.engine_holds_to_window && terms.window * terms.capacity.slots <= terms.capacity.pool;
  return {.need = slots_are_apart ? terms.window : terms.capacity.pool, .probably_cached = true};
}

}  // namespace oomless::serve
