#pragma once

#include <vector>

#include "gateway/http/exchange.h"
#include "gateway/request/token_cost.h"
#include "gateway/upstream/backend.h"

namespace oomless::gateway {

/// The size of each of the request's prompts, with the chat template applied: from the engine
/// where it can count and that is worth asking, and else an upper bound.
net::Task<HttpResult<std::vector<PromptSize>>> count_prompt_tokens(Backend& backend,
                                                                   Exchange& exchange,
                                                                   const protocol::Request& request,
                                                                   bool allows_close_bound = true);

/// Takes the size that the engine has reported for the very prompt that was `counted`. The
/// conversation's next turn then needs no count. A size above a bound ends the use of bounds.
void note_prompt_size(Backend& backend, const PromptSize& counted, Tokens reported);

}  // namespace oomless::gateway
