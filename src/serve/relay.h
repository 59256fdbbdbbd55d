#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "admission/scheduler.h"
#include "engine/openai/request.h"
#include "serve/exchange.h"
#include "serve/gateway.h"

namespace oomless::serve {

/// A request on its way to the engine, and what to do with the reply.
struct Errand {
  std::string_view target;
  std::optional<std::string> body;  ///< In place of the client's.

  /// Its reservation. If the client leaves, `relay` returns only once the engine has let go.
  admission::Ticket* ticket = nullptr;
  bool one_sequence = false;  ///< The reply's usage is then all that it leaves in its slot.

  std::optional<engine::openai::Api> api;  ///< Its stream is whole only if it ends with `[DONE]`.
  bool assemble = false;                   ///< The client wants the stream as one reply.
  bool drop_progress = false;              ///< The gateway asked for progress, not the client.
};

/// Sends the client's request to the engine, and the reply back as it arrives.
net::Task<Granted<>> relay(Gateway& gateway, Exchange& exchange, Errand errand);

}  // namespace oomless::serve
