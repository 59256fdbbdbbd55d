#include "gateway/pricing.h"

#include <algorithm>
#include <limits>

#include "base/quantity.h"

namespace oomless::gateway {
namespace {

using engine::openai::Request;

// What a request takes in the engine's host RAM. One alternative of one token took 1.2 KB in a
// whole reply of llama-server; the others are allowances, and were not measured.
constexpr Bytes whole_logprob{1200};
constexpr Bytes streamed_logprob{100};
constexpr Bytes each_embedding = kibibytes(160);
constexpr Bytes each_image = mebibytes(32);

std::string_view text_field(const Request& request) {
  return request.prompts.empty() ? "messages" : "prompt";
}

Granted<> check_prompt(const Terms& terms, const Request& request, PromptSize prompt) {
  // llama-server aborts on an empty prompt with several choices.
  if (prompt.tokens == Tokens{}) return invalid_request("The prompt has no tokens.", "prompt");
  if (prompt.is == PromptSize::Is::at_most || prompt.tokens < terms.window) return {};
  const std::string output =
      request.limit ? fmt::format("{} tokens of output", request.limit->value) : "any output";
  return too_long(
      terms.window,
      fmt::format("your prompt has {}{} tokens, which leaves no room for {}. Shorten the prompt",
                  prompt.is == PromptSize::Is::at_least ? "at least " : "", prompt.tokens.value,
                  output),
      text_field(request));
}

/// The limit that the engine will apply if the request is sent as it is.
Tokens engine_limit(const Terms& terms, const Request& request) {
  const Tokens usual = request.default_limit.value_or(terms.default_limit.value_or(Tokens::max()));
  // Even a limit of zero yields a token.
  return std::max(request.limit.value_or(usual), Tokens{1});
}

/// Whether each slot has a whole window to itself, which the engine keeps it to.
bool slots_are_apart(const Terms& terms) {
  return terms.engine_holds_to_window && terms.window * terms.capacity.slots <= terms.capacity.pool;
}

/// For an engine that cannot count: prompts are upper bounds, which must refuse nothing.
Price price_by_bound(const Terms& terms, const Request& request,
                     std::span<const PromptSize> prompts, Tokens limit) {
  Price price;
  admission::Demand& demand = price.demand;
  for (const PromptSize& prompt : prompts) {
    demand.prompt += std::min(prompt.tokens, terms.own_window);
    demand.need += std::min(prompt.tokens + limit, terms.own_window) * request.choices;
  }
  demand.need = std::min(demand.need, terms.capacity.pool);
  demand.prompt = std::min(demand.prompt, demand.need);
  demand.sequences = static_cast<std::uint32_t>(std::min<std::uint64_t>(
      std::min<std::uint64_t>(request.choices, terms.capacity.slots) * prompts.size(),
      terms.capacity.slots));
  demand.can_be_pinned = false;
  demand.probably_cached = true;
  if (limit < engine_limit(terms, request)) price.limit = limit;
  return price;
}

Granted<Price> price_in_pool(const Terms& terms, const Request& request,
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
  demand.can_be_pinned = request.api != engine::openai::Api::messages;
  if (!demand.can_be_pinned) demand.slot.reset();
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
  if (demand.need > pool && !terms.capacity.slots_keep_cells && slots_are_apart(terms)) {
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
      static_cast<std::uint32_t>(std::min<std::uint64_t>(sequences, terms.capacity.slots));
  if (prompts.size() > 1 && !demand.one_slot_only && terms.capacity.slots_keep_cells) {
    demand.sequences = terms.capacity.slots;  // It moves between slots, unannounced.
  }
  if (request.media > 0) {  // Only the engine's encoder knows how many tokens an image takes.
    const Tokens images = terms.image_tokens.value_or(terms.window) * request.media;
    demand.need = std::min({demand.need + images, terms.window * sequences, pool});
    demand.prompt = std::min({demand.prompt + images, terms.window, demand.need});
  }
  if (limit < engine_limit(terms, request)) price.limit = limit;
  return price;
}

Granted<Bytes> price_outside_pool(const Terms& terms, const Request& request,
                                  std::span<const PromptSize> prompts, const Price& price) {
  const Tokens limit = price.limit.value_or(engine_limit(terms, request));
  Tokens output;
  for (const PromptSize& prompt : prompts) {
    const Tokens least = prompt.is == PromptSize::Is::at_most ? Tokens{} : prompt.tokens;
    output += std::min(limit, terms.own_window - least) * request.choices;
  }
  const Bytes budget = terms.capacity.scratch;
  const Bytes logprobs =
      (request.stream ? streamed_logprob : whole_logprob) * output.value * request.logprobs +
      whole_logprob * price.demand.prompt.value * request.prompt_logprobs;
  if (logprobs > budget) {
    return invalid_request(fmt::format("These logprobs could take {} of the server's memory, and "
                                       "it allows {}. Ask for fewer, or for a shorter answer.",
                                       format_size(logprobs), format_size(budget)),
                           "logprobs");
  }
  const std::uint64_t embeddings =
      engine::openai::writes_nothing(request.api) ? request.prompts.size() : 0;
  return std::min(logprobs + each_embedding * embeddings + each_image * request.media, budget);
}

}  // namespace

Granted<> check_output_cap(const Terms& terms, std::string_view field,
                           std::optional<Tokens> limit) {
  if (!terms.max_output || !limit || *limit <= *terms.max_output) return {};
  return invalid_request(fmt::format("'{}' is {}, and this server allows at most {} output tokens.",
                                     field, limit->value, terms.max_output->value),
                         field);
}

Granted<Price> price(const Terms& terms, const Request& request,
                     std::span<const PromptSize> prompts) {
  Price price = TRY(price_in_pool(terms, request, prompts));
  price.demand.scratch = TRY(price_outside_pool(terms, request, prompts, price));
  return price;
}

admission::Demand worst_case_demand(const Terms& terms) {
  return {.need = slots_are_apart(terms) ? terms.window : terms.capacity.pool,
          .probably_cached = true,
          .can_be_pinned = false};
}

}  // namespace oomless::gateway
