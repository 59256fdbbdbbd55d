#pragma once

#include "serve/gateway.h"

namespace oomless::serve {

/// Probes the engine until the gateway stops. It opens the scheduler with the engine's capacity
/// whenever the engine can generate, and closes it when it cannot.
net::Task<> monitor_engine(Gateway& gateway, net::Loop& loop);

}  // namespace oomless::serve
