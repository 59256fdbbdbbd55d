#pragma once

#include <vector>

#include "gateway/backend.h"
#include "gateway/exchange.h"
#include "gateway/pricing.h"

namespace oomless::gateway {

/// The size of each of the request's prompts, with the chat template applied: from the engine
/// where it can count and that is worth asking, and else an upper bound from the bytes.
net::Task<Granted<std::vector<PromptSize>>> size_prompts(Backend& backend, Exchange& exchange,
                                                         const engine::openai::Request& request);

}  // namespace oomless::gateway
