#pragma once

#include <string_view>

#include "engine/openai/request.h"
#include "serve/exchange.h"
#include "serve/gateway.h"

namespace oomless::serve {

/// Prices a chat or a completion, waits for its turn, and carries it. The body has been read.
net::Task<Granted<>> generate(Gateway& gateway, Exchange& exchange, engine::openai::Api api,
                              std::string_view target);

/// The same for a request that may use the pool, on a route that the gateway cannot price.
/// `limit_field` is where the route takes an output limit, if it does.
net::Task<Granted<>> run_unpriced(Gateway& gateway, Exchange& exchange, std::string_view target,
                                  std::string_view limit_field);

}  // namespace oomless::serve
