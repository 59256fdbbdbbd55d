#include "protocol/anthropic.h"

#include <array>

#include "protocol/input.h"
#include "protocol/output_limit.h"
#include "protocol/splice/stream_format.h"

namespace oomless::protocol::anthropic {
namespace {

constexpr auto routes = std::to_array<Route>({{"/v1/messages", &messages}});

std::optional<Usage> read_message_usage(std::string_view message, std::string_view /*object*/) {
  return read_token_counts(json::member(message, "usage"));
}

constexpr auto reply_fields = std::to_array<ReplyField>({
    {"message", ReplyField::Role::final_usage, read_message_usage},
    {"message_start", ReplyField::Role::preamble_type},
    {"message_stop", ReplyField::Role::last_type},
});

Result<> read_output(const RequestRules& rules, Request& request) {
  TRY(read_limit("max_tokens", /*first_wins=*/false, request));
  request.default_limit = rules.messages_default;
  return read_choices(rules, request);
}

std::string_view error_type(int status) {
  if (status == 401) return "authentication_error";
  if (status == 404) return "not_found_error";
  if (status == 413) return "request_too_large";
  if (status == 429) return "rate_limit_error";
  if (status == 503 || status == 529) return "overloaded_error";
  return status < 500 ? "invalid_request_error" : "api_error";
}

bool is_error(std::string_view body) { return json::member(body, "type") == R"("error")"; }

std::string format_error(const ApiError& error) {
  // Anthropic's clients look for these words before they shorten their history.
  const std::string lead = error.code == context_length_exceeded ? "prompt is too long. " : "";
  return fmt::format(R"({{"type":"error","error":{{"type":"{}","message":{},"code":"{}"}}}})",
                     error_type(error.status), json::quote(lead + error.message), error.code);
}

std::string frame_error(const ApiError& /*error*/, std::string_view body) {
  return fmt::format("event: error\ndata: {}\n\n", body);
}

}  // namespace

constinit const Endpoint messages{.read_output = read_output,
                                  .read_input = read_messages,
                                  .write_limit = write_max_tokens,
                                  .stream_format = &messages_stream,
                                  .is_tokenizable = true,
                                  .takes_extensions = false};

constinit const Api api{
    .owns_path = [](std::string_view path) { return path.starts_with("/v1/messages"); },
    .routes = routes,
    .reply_fields = reply_fields,
    .is_error = is_error,
    .format_error = format_error,
    .frame_error = frame_error};

}  // namespace oomless::protocol::anthropic
