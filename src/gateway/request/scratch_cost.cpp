#include "gateway/request/scratch_cost.h"

#include <algorithm>

#include "base/quantity.h"

namespace oomless::gateway {
namespace {

// What a request takes in the engine's host RAM. One alternative of one token took 1.2 KB in a
// whole reply of a real engine; the others are estimates, and were not measured.
constexpr Bytes whole_logprob{1200};
constexpr Bytes streamed_logprob{100};
constexpr Bytes each_embedding = kibibytes(160);
constexpr Bytes each_image = mebibytes(32);

}  // namespace

HttpResult<Bytes> scratch_cost(const EffectiveLimits& limits, const protocol::Request& request,
                               std::span<const PromptSize> prompts, Tokens held, Tokens limit) {
  Tokens output;
  for (const PromptSize& prompt : prompts) {
    const Tokens least = prompt.is == PromptSize::Is::at_most ? Tokens{} : prompt.tokens;
    output += std::min(limit, limits.engine_window - least) * request.choices;
  }
  const Bytes budget = limits.capacity.scratch;
  const Bytes logprobs =
      (request.stream ? streamed_logprob : whole_logprob) * output.value * request.logprobs +
      whole_logprob * held.value * request.prompt_logprobs;
  if (logprobs > budget) {
    return invalid_request(fmt::format("These logprobs could take {} of the server's memory, and "
                                       "it allows {}. Ask for fewer, or for a shorter answer.",
                                       format_size(logprobs), format_size(budget)),
                           "logprobs");
  }
  const std::uint64_t embeddings = request.endpoint->generates() ? 0 : request.prompts.size();
  return std::min(logprobs + each_embedding * embeddings + each_image * request.media, budget);
}

}  // namespace oomless::gateway
