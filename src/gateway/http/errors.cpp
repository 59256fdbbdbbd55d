#include "gateway/http/errors.h"

#include "base/text.h"
#include "engine/protocol/discovery.h"

namespace oomless::gateway {

Rejection reject(int status, std::string_view code, std::string message, std::string_view param) {
  return Rejection(ApiError{status, code, std::move(message), param});
}

Rejection invalid_request(std::string message, std::string_view param) {
  return reject(400, "invalid_request", std::move(message), param);
}

Rejection too_long(Tokens maximum, std::string_view figures, std::string_view param) {
  return reject(400, protocol::context_length_exceeded,
                fmt::format("This model's maximum context length is {} tokens. However, {}.",
                            maximum.value, figures),
                param);
}

Rejection not_ready(std::string_view reason) {
  return reject(503, "not_ready", fmt::format("The server is not ready: {}.", reason));
}

Rejection upstream_failed(std::string_view what_happened) {
  return reject(502, "upstream_failed",
                fmt::format("The answer is not complete: the engine {}.", what_happened));
}

Rejection cannot_continue() {
  return reject(
      503, "answer_interrupted",
      "The answer is not complete: it outgrew its share of the server's memory, and could "
      "not be continued. Send the request again.");
}

Rejection client_left() { return reject(client_left_status, "cancelled", ""); }

Rejection engine_error(int status, std::string body, Tokens window) {
  std::string message = protocol::error_message(body);
  if (!engine::says_too_long(message))
    return Rejection(ApiError{status, "engine_error", std::move(message), {}, std::move(body)});
  if (contains(message, "maximum context length is"))
    return reject(400, protocol::context_length_exceeded, std::move(message));
  if (message.ends_with('.')) message.pop_back();
  return too_long(window, "the engine says: " + message);
}

}  // namespace oomless::gateway
