#include "gateway/request/token_cost.h"

#include <algorithm>
#include <limits>

#include "gateway/request/scratch_cost.h"

namespace oomless::gateway {
namespace {

using protocol::Request;

std::string_view text_field(const Request& request) {
  return request.prompts.empty() ? "messages" : "prompt";
}

HttpResult<> check_prompt(const EffectiveLimits& limits, const Request& request,
                          PromptSize prompt) {
  // An engine may abort on an empty prompt with several choices.
  if (prompt.tokens == Tokens{}) return invalid_request("The prompt has no tokens.", "prompt");
  if (prompt.is == PromptSize::Is::at_most || prompt.tokens < limits.window) return {};
  const std::string output =
      request.limit ? fmt::format("{} tokens of output", request.limit->value) : "any output";
  return too_long(
      limits.window,
      fmt::format("your prompt has {}{} tokens, which leaves no room for {}. Shorten the prompt",
                  prompt.is == PromptSize::Is::at_least ? "at least " : "", prompt.tokens.value,
                  output),
      text_field(request));
}

/// The limit that the engine will apply if the request is sent as it is.
Tokens engine_limit(const EffectiveLimits& limits, const Request& request) {
  const Tokens usual = request.default_limit.value_or(limits.default_limit.value_or(Tokens::max()));
  // Even a limit of zero yields a token.
  return std::max(request.limit.value_or(usual), Tokens{1});
}

/// Whether each slot has a whole window to itself, which the engine keeps it to.
bool slots_are_apart(const EffectiveLimits& limits) {
  return limits.engine_enforces_window &&
         limits.window * limits.capacity.slots <= limits.capacity.pool;
}

/// For an engine that cannot count: prompts are upper bounds, which must reject nothing.
TokenCost cost_by_bound(const EffectiveLimits& limits, const Request& request,
                        std::span<const PromptSize> prompts, Tokens limit) {
  TokenCost cost;
  admission::Demand& demand = cost.demand;
  for (const PromptSize& prompt : prompts) {
    demand.prompt += std::min(prompt.tokens, limits.engine_window);
    demand.need += std::min(prompt.tokens + limit, limits.engine_window) * request.choices;
  }
  demand.need = std::min(demand.need, limits.capacity.pool);
  demand.prompt = std::min(demand.prompt, demand.need);
  demand.sequences = static_cast<std::uint32_t>(std::min<std::uint64_t>(
      std::min<std::uint64_t>(request.choices, limits.capacity.slots) * prompts.size(),
      limits.capacity.slots));
  demand.can_be_pinned = false;
  demand.probably_cached = true;
  if (limit < engine_limit(limits, request)) cost.limit = limit;
  return cost;
}

HttpResult<TokenCost> cost_in_pool(const EffectiveLimits& limits, const Request& request,
                                   std::span<const PromptSize> prompts) {
  const Tokens pool = limits.capacity.pool;
  Tokens limit = capped_limit(limits, request);
  Tokens longest;
  Tokens all_prompts;
  for (const PromptSize& prompt : prompts) {
    TRY(check_prompt(limits, request, prompt));
    longest = std::max(longest, prompt.tokens);
    all_prompts += prompt.tokens;
  }
  if (prompts.front().is == PromptSize::Is::at_most) {
    return cost_by_bound(limits, request, prompts, limit);
  }
  if (request.choices > limits.capacity.slots) {
    return invalid_request(fmt::format("'n' is {}, and this server runs at most {} sequences.",
                                       request.choices, limits.capacity.slots),
                           "n");
  }

  // An engine may keep only the low 32 bits of a limit, and so cut the answer at random.
  if (request.limit > Tokens{std::numeric_limits<std::int32_t>::max()}) {
    limit = std::min(limit, limits.window);
  }
  TokenCost cost{.demand = {.prompt = longest, .slot = request.slot}};
  admission::Demand& demand = cost.demand;
  demand.batches_alone = request.has_adapters;
  demand.can_be_pinned = request.endpoint->takes_extensions;
  if (!demand.can_be_pinned) demand.slot.reset();
  demand.one_slot_only =
      prompts.size() > 1 && request.choices == 1 && limits.capacity.slots_keep_cells;
  const Tokens room = limits.window - longest;
  const bool reaches_window = limit >= room;
  if (reaches_window && !limits.engine_enforces_window) limit = room;

  // The sequences that can hold cells at the same time, and their prompts.
  const std::uint64_t sequences = demand.one_slot_only ? 1 : request.choices * prompts.size();
  const Tokens held = demand.one_slot_only ? longest : all_prompts;
  demand.need = held + std::min(limit, room) * sequences;
  if (!demand.one_slot_only && prompts.size() > 1) {
    demand.need = {};
    for (const PromptSize& prompt : prompts) {
      demand.need +=
          prompt.tokens + std::min(limit, limits.window - prompt.tokens) * request.choices;
    }
  }
  if (demand.need > pool && !limits.capacity.slots_keep_cells && slots_are_apart(limits)) {
    demand.need = pool;  // The engine queues what its slots cannot take.
  } else if (demand.need > pool && reaches_window && held + Tokens{sequences} <= pool) {
    limit = (pool - held) / sequences;  // The choices would run until they had filled the pool.
    demand.need = held + limit * sequences;
  } else if (demand.need > pool) {
    return too_long(
        pool,
        fmt::format("you requested {} tokens: {} in the prompt and {} for each of {} "
                    "sequences. Ask for fewer or shorter answers",
                    demand.need.value, held.value, std::min(limit, room).value, sequences),
        text_field(request));
  }
  demand.sequences =
      static_cast<std::uint32_t>(std::min<std::uint64_t>(sequences, limits.capacity.slots));
  if (prompts.size() > 1 && !demand.one_slot_only && limits.capacity.slots_keep_cells) {
    demand.sequences = limits.capacity.slots;  // It moves between slots, unannounced.
  }
  if (request.media > 0 && !prompts.front().includes_media) {
    const Tokens images = limits.image_tokens.value_or(limits.window) * request.media;
    demand.need = std::min({demand.need + images, limits.window * sequences, pool});
    demand.prompt = std::min({demand.prompt + images, limits.window, demand.need});
  }
  if (limit < engine_limit(limits, request)) cost.limit = limit;
  return cost;
}

}  // namespace

Tokens capped_limit(const EffectiveLimits& limits, const Request& request) {
  return std::min(engine_limit(limits, request), limits.max_output.value_or(Tokens::max()));
}

HttpResult<> check_output_cap(const EffectiveLimits& limits, std::string_view field,
                              std::optional<Tokens> limit) {
  if (!limits.max_output || !limit || *limit <= *limits.max_output) return {};
  return invalid_request(fmt::format("'{}' is {}, and this server allows at most {} output tokens.",
                                     field, limit->value, limits.max_output->value),
                         field);
}

bool can_stand_in(const EffectiveLimits& limits, const Request& request, Tokens bound) {
  if (request.choices > 1 || request.logprobs > 0 || request.prompt_logprobs > 0) return false;
  // Where the gateway ends an answer at the window, it needs to know how much room is left.
  const Tokens output = limits.engine_enforces_window ? Tokens{} : capped_limit(limits, request);
  return bound + output < limits.window;
}

HttpResult<TokenCost> token_cost(const EffectiveLimits& limits, const Request& request,
                                 std::span<const PromptSize> prompts) {
  TokenCost cost = TRY(cost_in_pool(limits, request, prompts));
  cost.demand.has_media = request.media > 0;
  const Tokens limit = cost.limit.value_or(engine_limit(limits, request));
  cost.demand.scratch = TRY(scratch_cost(limits, request, prompts, cost.demand.prompt, limit));
  return cost;
}

admission::Demand worst_case_demand(const EffectiveLimits& limits) {
  return {.need = slots_are_apart(limits) ? limits.window : limits.capacity.pool,
          .probably_cached = true,
          .can_be_pinned = false};
}

}  // namespace oomless::gateway
