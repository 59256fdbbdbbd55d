#pragma once

#include <vector>

#include "serve/exchange.h"
#include "serve/gateway.h"

namespace oomless::serve {

/// The size of each of the request's prompts, with the chat template applied: from llama-server
/// itself, or for a generic engine an upper bound from its bytes.
net::Task<Granted<std::vector<PromptSize>>> size_prompts(Gateway& gateway, Exchange& exchange,
                                                         const engine::openai::Request& request);

/// The refusal for a call to the engine that failed before any work began.
[[nodiscard]] Refused unreachable(net::Fault fault);

}  // namespace oomless::serve
