#pragma once

#include <vector>

#include "gateway/http/exchange.h"
#include "gateway/request/token_cost.h"
#include "gateway/upstream/backend.h"

namespace oomless::gateway {

/// The size of each of the request's prompts, with the chat template applied: from the engine
/// where it can count and that is worth asking, and else an upper bound from the bytes.
net::Task<HttpResult<std::vector<PromptSize>>> count_prompt_tokens(
    Backend& backend, Exchange& exchange, const protocol::Request& request);

}  // namespace oomless::gateway
