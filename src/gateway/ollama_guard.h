#pragma once

// Keeps Ollama from cutting a prompt, and from loading a context that does not fit.

#include <span>

#include "gateway/gateway.h"
#include "gateway/pricing.h"

namespace oomless::gateway {

/// Refuses options that would have Ollama load the model again, larger than is known to fit, and a
/// limit above `--max-output` in a field that only the gateway reads.
[[nodiscard]] Granted<> check_options(const Options& options, const Backend& backend,
                                      const engine::openai::Request& request);

/// For a route on which Ollama cannot be told not to cut: refuses a prompt that does not fit, and
/// lowers `limit` to the room that it leaves. Unless `bounds` settle that, the engine reads the
/// prompt once beforehand, so the request has to have its turn.
net::Task<Granted<>> check_fit(const Options& options, Backend& backend, Exchange& exchange,
                               const engine::openai::Request& request,
                               std::span<const PromptSize> bounds, std::optional<Tokens>& limit);

}  // namespace oomless::gateway
