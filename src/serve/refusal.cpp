#include "serve/refusal.h"

#include <fmt/core.h>

#include "engine/openai/json_text.h"

namespace oomless::serve {
namespace {

std::string_view error_type(int status) {
  if (status == 401) return "authentication_error";
  if (status == 429) return "rate_limit_error";
  return status < 500 ? "invalid_request_error" : "server_error";
}

}  // namespace

std::string Refusal::body() const {
  if (!engine_body.empty()) return engine_body;
  return fmt::format(R"({{"error":{{"message":{},"type":"{}","param":{},"code":"{}"}}}})",
                     json::quote(message), error_type(status),
                     param.empty() ? "null" : json::quote(param), code);
}

Refused refused(int status, std::string_view code, std::string message, std::string_view param) {
  return Refused(Refusal{status, code, std::move(message), param});
}

Refused invalid_request(std::string message, std::string_view param) {
  return refused(400, "invalid_request", std::move(message), param);
}

Refused not_ready(std::string_view reason) {
  return refused(503, "not_ready", fmt::format("The server is not ready: {}.", reason));
}

Refused upstream_failed(std::string_view what_happened) {
  return refused(502, "upstream_failed",
                 fmt::format("The answer is not complete: the engine {}.", what_happened));
}

Refused client_left() { return refused(client_left_status, "cancelled", ""); }

Refused engine_error(int status, std::string body) {
  return Refused(Refusal{status, "engine_error", "The engine refused.", {}, std::move(body)});
}

}  // namespace oomless::serve
