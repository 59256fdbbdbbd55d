#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gateway/answer.h"
#include "gateway/gateway.h"

namespace oomless::gateway {

/// A request on its way to the engine.
struct Errand {
  std::string_view target;
  std::optional<std::string> body;  ///< In place of the client's.
  bool keeps_body = false;          ///< The client's is needed afterwards.
};

/// Sends the client's request to the engine, and the reply to `answer` as it arrives. If it is
/// broken off, the answer's ticket is taken, and kept until the engine has let go.
net::Task<Granted<>> relay(Gateway& gateway, Backend& backend, Exchange& exchange, Errand& errand,
                           Answer& answer);

}  // namespace oomless::gateway
