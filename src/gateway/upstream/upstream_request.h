#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gateway/request/context.h"
#include "gateway/upstream/response_writer.h"

namespace oomless::gateway {

/// One request to the engine. An answer that is paused or retried takes several.
struct UpstreamRequest {
  std::optional<std::string> body;  ///< In place of the client's.
  bool keeps_body = false;          ///< The client's is needed afterwards.
};

/// Sends the request to the engine, and the reply to `response` as it arrives. If it is cancelled,
/// the response's ticket is taken, and held until the engine has stopped working on it.
net::Task<HttpResult<>> send_upstream(const RequestContext& context, UpstreamRequest& request,
                                      ResponseWriter& response);

}  // namespace oomless::gateway
