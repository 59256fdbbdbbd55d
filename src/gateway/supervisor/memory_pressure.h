#pragma once

#include "gateway/gateway.h"

namespace oomless::gateway {

/// Feeds the memory budget and the flight record with samples of the engine's host RAM and GPUs. It
/// ends at once where the engine's process is not known.
net::Task<> sample_memory(Gateway& gateway, net::Loop& loop);

}  // namespace oomless::gateway
