#include "protocol/openai/api.h"

#include <array>

#include "protocol/input.h"
#include "protocol/output_limit.h"
#include "protocol/splice/stream_format.h"

namespace oomless::protocol::openai {
namespace {

constexpr auto routes = std::to_array<Route>({
    {"/v1/chat/completions", &chat},
    {"/chat/completions", &chat},
    {"/v1/completions", &completions},
    {"/v1/embeddings", &embeddings},
    {"/embeddings", &embeddings},
    {"/v1/rerank", &embeddings},
    {"/rerank", &embeddings},
    {"/v1/models"},
});

constexpr auto reply_fields =
    std::to_array<ReplyField>({{"usage", ReplyField::Role::usage, read_token_counts}});

Result<> read_chat_output(const RequestRules& rules, Request& request) {
  TRY(read_limit(rules.chat_limit_fields, rules.first_limit_wins, request));
  return read_choices(rules, request);
}

Result<> read_completion_output(const RequestRules& rules, Request& request) {
  TRY(read_limit(rules.completion_limit_fields, rules.first_limit_wins, request));
  // An explicit null lifts the default.
  if (!request.fields.has("max_tokens")) request.default_limit = rules.completion_default;
  return read_choices(rules, request);
}

std::string_view error_type(int status) {
  if (status == 401) return "authentication_error";
  if (status == 429) return "rate_limit_error";
  return status < 500 ? "invalid_request_error" : "server_error";
}

std::string frame_error(const ApiError& /*error*/, std::string_view body) {
  return fmt::format("data: {}\n\n", body);
}

}  // namespace

constinit const Endpoint chat{.read_output = read_chat_output,
                              .read_input = read_messages,
                              .write_limit = write_max_tokens,
                              .stream_format = &chat_stream,
                              .is_tokenizable = true};

constinit const Endpoint completions{.read_output = read_completion_output,
                                     .read_input = read_prompts,
                                     .write_limit = write_max_tokens,
                                     .stream_format = &completion_stream,
                                     .is_tokenizable = true};

constinit const Endpoint embeddings{.read_input = read_texts, .write_limit = write_max_tokens};

constinit const Api api{.owns_path = [](std::string_view /*path*/) { return true; },
                        .routes = routes,
                        .reply_fields = reply_fields,
                        .is_error = is_error,
                        .format_error = format_error,
                        .frame_error = frame_error};

void write_stream(std::vector<json::Edit>& edits) {
  edits.push_back({"stream", "true"});
  edits.push_back({"stream_options", R"({"include_usage":true})"});
}

bool is_error(std::string_view body) { return json::is_object(json::member(body, "error")); }

std::string format_error(const ApiError& error) {
  return fmt::format(R"({{"error":{{"message":{},"type":"{}","param":{},"code":"{}"}}}})",
                     json::quote(error.message), error_type(error.status),
                     error.param.empty() ? "null" : json::quote(error.param), error.code);
}

}  // namespace oomless::protocol::openai
