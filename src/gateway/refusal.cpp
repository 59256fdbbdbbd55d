#include "gateway/refusal.h"

#include "base/json_text.h"
#include "base/text.h"
#include "engine/discovery.h"

namespace oomless::gateway {
namespace {

constexpr std::string_view too_long_code = "context_length_exceeded";

std::string_view error_type(int status, Dialect dialect) {
  if (status == 401) return "authentication_error";
  if (status == 429) return "rate_limit_error";
  if (dialect != Dialect::anthropic) return status < 500 ? "invalid_request_error" : "server_error";
  if (status == 404) return "not_found_error";
  if (status == 413) return "request_too_large";
  if (status == 503 || status == 529) return "overloaded_error";
  return status < 500 ? "invalid_request_error" : "api_error";
}

bool has_form(std::string_view body, Dialect dialect) {
  const std::string_view error = json::member(body, "error");
  if (dialect == Dialect::anthropic) return json::member(body, "type") == R"("error")";
  return dialect == Dialect::ollama ? json::is_string(error) : json::is_object(error);
}

}  // namespace

std::string Refusal::body(Dialect dialect) const {
  if (has_form(engine_body, dialect) && !contains(trim(engine_body), "\n"))
    return std::string(trim(engine_body));
  if (dialect == Dialect::ollama)
    return fmt::format(R"({{"error":{},"code":"{}"}})", json::quote(message), code);
  if (dialect == Dialect::anthropic) {
    const std::string words = code == too_long_code ? "prompt is too long. " + message : message;
    return fmt::format(R"({{"type":"error","error":{{"type":"{}","message":{},"code":"{}"}}}})",
                       error_type(status, dialect), json::quote(words), code);
  }
  return fmt::format(R"({{"error":{{"message":{},"type":"{}","param":{},"code":"{}"}}}})",
                     json::quote(message), error_type(status, dialect),
                     param.empty() ? "null" : json::quote(param), code);
}

std::string Refusal::event(Dialect dialect) const {
  std::string data = body(dialect);
  if (dialect == Dialect::ollama) return data + "\n";
  if (dialect == Dialect::openai) return fmt::format("data: {}\n\n", data);
  if (dialect == Dialect::responses) {
    data = json::edited(
        data,
        {{"type", R"("error")"}, {"code", json::quote(code)}, {"message", json::quote(message)}});
  }
  return fmt::format("event: error\ndata: {}\n\n", data);
}

Refused refused(int status, std::string_view code, std::string message, std::string_view param) {
  return Refused(Refusal{status, code, std::move(message), param});
}

Refused invalid_request(std::string message, std::string_view param) {
  return refused(400, "invalid_request", std::move(message), param);
}

Refused too_long(Tokens maximum, std::string_view figures, std::string_view param) {
  return refused(400, too_long_code,
                 fmt::format("This model's maximum context length is {} tokens. However, {}.",
                             maximum.value, figures),
                 param);
}

Refused not_ready(std::string_view reason) {
  return refused(503, "not_ready", fmt::format("The server is not ready: {}.", reason));
}

Refused upstream_failed(std::string_view what_happened) {
  return refused(502, "upstream_failed",
                 fmt::format("The answer is not complete: the engine {}.", what_happened));
}

Refused client_left() { return refused(client_left_status, "cancelled", ""); }

Refused engine_error(int status, std::string body, Tokens window) {
  std::string message = engine::message_of_error(body);
  if (!engine::says_too_long(message))
    return Refused(Refusal{status, "engine_error", std::move(message), {}, std::move(body)});
  if (contains(message, "maximum context length is"))
    return refused(400, too_long_code, std::move(message));
  if (message.ends_with('.')) message.pop_back();
  return too_long(window, "the engine says: " + message);
}

}  // namespace oomless::gateway
