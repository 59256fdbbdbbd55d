#pragma once

// Keeps request bodies within the engine's memory for them. A request holds its charge from before
// it is counted until it ends, except while it is in the queue or paused.

#include <string_view>

#include "gateway/request/context.h"

namespace oomless::gateway {

/// What the body would take in `backend`, or why it can never be sent there. The body need not have
/// been parsed; where it has, `media_bytes` of it are images, sounds or files.
[[nodiscard]] HttpResult<BodyLedger::Demand> body_demand(const ModelOptions& options,
                                                         const Backend& backend,
                                                         const Exchange& exchange,
                                                         std::string_view path, bool has_prompt,
                                                         std::size_t media_bytes = 0);

/// Whether the request now holds its charge. With a `ticket`, which has been admitted, that covers
/// the answer too where it may be sent back to the engine.
[[nodiscard]] bool try_to_charge_body(const RequestContext& context,
                                      const admission::Ticket* ticket = nullptr);

/// Tries until that succeeds, or the queue's timeout has passed.
net::Task<HttpResult<>> wait_to_charge_body(const RequestContext& context,
                                            const admission::Ticket* ticket = nullptr);

}  // namespace oomless::gateway
