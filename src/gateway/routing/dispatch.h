#pragma once

#include <string_view>

#include "gateway/gateway.h"

namespace oomless::gateway {

/// What the router has found out about a request.
struct RouteMatch {
  std::string_view target;                       ///< Without the gateway's prefix.
  std::string_view path;                         ///< The same, decoded, and without the query.
  const protocol::Endpoint* endpoint = nullptr;  ///< Null where the body is not parsed.
  bool may_generate = true;                      ///< It then has to be admitted.
};

/// Parses the body, which has been read, picks one of the model's engines and serves the request
/// there. If that engine fails before the first byte of the response, another is tried.
net::Task<HttpResult<>> dispatch(Gateway& gateway, Model& model, Exchange& exchange,
                                 const RouteMatch& match);

}  // namespace oomless::gateway
