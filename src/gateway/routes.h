#pragma once

#include "gateway/exchange.h"
#include "gateway/gateway.h"

namespace oomless::gateway {

/// Answers one request, and logs and counts it.
net::Task<> answer(Gateway& gateway, Exchange& exchange);

}  // namespace oomless::gateway
