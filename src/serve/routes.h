#pragma once

#include "serve/exchange.h"
#include "serve/gateway.h"

namespace oomless::serve {

/// Answers one request, and logs and counts it.
net::Task<> answer(Gateway& gateway, Exchange& exchange);

}  // namespace oomless::serve
