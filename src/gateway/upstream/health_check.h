#pragma once

#include "gateway/gateway.h"

namespace oomless::gateway {

/// Follows one engine until the gateway stops. It opens the engine's scheduler with its capacity
/// whenever it can generate, and closes it when it is down, or answers but makes no tokens.
net::Task<> run_health_checks(Gateway& gateway, Model& model, Backend& backend, net::Loop& loop);

}  // namespace oomless::gateway
