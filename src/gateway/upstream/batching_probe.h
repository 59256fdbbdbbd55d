#pragma once

#include "engine/protocol.h"
#include "platform/net/upstream.h"

namespace oomless::gateway {

/// Whether an idle engine reads a new prompt while it writes another answer, which its API does not
/// say. It is sent one request during the stream of another. False where that shows nothing.
net::Task<bool> batches_continuously(net::Upstream& upstream, net::Waiter& waiter,
                                     const engine::BatchingProbe& probe);

}  // namespace oomless::gateway
