#pragma once

// For an engine with an `engine::TruncationGuard`: keeps it from cutting a prompt, and from loading
// a context that does not fit.

#include <optional>
#include <span>

#include "gateway/request/context.h"
#include "gateway/request/token_cost.h"

namespace oomless::gateway {

/// Rejects options that would reload the model larger than is known to fit, and a limit above
/// `--max-output` in a field that only the gateway reads.
net::Task<HttpResult<>> check_reload(const RequestContext& context,
                                     const engine::TruncationGuard& guard,
                                     const protocol::Request& request);

/// Where truncation cannot be turned off: rejects a prompt that does not fit, and lowers `limit` to
/// the room that it leaves. Unless `bounds` settle that, the engine reads the prompt in a dry run,
/// so the request has to be admitted first.
net::Task<HttpResult<>> prevent_truncation(const RequestContext& context,
                                           const engine::TruncationGuard& guard,
                                           const protocol::Request& request,
                                           std::span<const PromptSize> bounds,
                                           std::optional<Tokens>& limit);

}  // namespace oomless::gateway
