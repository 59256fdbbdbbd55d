#pragma once

#include "gateway/gateway.h"

namespace oomless::gateway {

/// Holds admission while the engine's memory is near its limit, where that can be seen.
net::Task<> monitor_memory(Gateway& gateway, net::Loop& loop);

/// These two feed `Gateway::snapshot`.
net::Task<> keep_watch(Gateway& gateway, net::Loop& loop);
net::Task<> poll_engine(Backend& backend, net::Loop& loop);

}  // namespace oomless::gateway
