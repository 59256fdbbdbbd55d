#pragma once

#include "gateway/gateway.h"

namespace oomless::gateway {

/// Runs the model's command until the gateway stops, and ends when the engine has. An engine that
/// dies, or stays hung, is started again, unless it was never ready: then the gateway stops too.
net::Task<> supervise_engine(Gateway& gateway, Model& model, net::Waiter& waiter);

}  // namespace oomless::gateway
