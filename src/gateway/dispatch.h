#pragma once

#include <optional>
#include <string_view>

#include "gateway/gateway.h"
#include "protocol/openai/request.h"

namespace oomless::gateway {

/// What a request for a route takes of an engine.
struct Purpose {
  std::string_view target;
  std::optional<engine::openai::Api> api;  ///< With it the request can be priced.
  bool takes_a_turn = true;
  std::string_view limit_field;  ///< Where a route that is not priced takes an output limit.
};

/// Finds the request an engine, waits for its turn there, and carries it. The body has been read.
/// An engine that fails before the first byte of the response is replaced by another.
net::Task<Granted<>> dispatch(Gateway& gateway, Exchange& exchange, const Purpose& purpose);

}  // namespace oomless::gateway
