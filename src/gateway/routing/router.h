#pragma once

#include "gateway/gateway.h"
#include "gateway/http/exchange.h"

namespace oomless::gateway {

/// Serves one request whose head has been read: checks its key, finds its route, dispatches it, and
/// logs and counts it.
net::Task<> route_request(Gateway& gateway, Exchange& exchange);

}  // namespace oomless::gateway
