#include "protocol/ollama.h"

#include <array>

#include "protocol/input.h"
#include "protocol/openai/api.h"
#include "protocol/output_limit.h"

namespace oomless::protocol::ollama {
namespace {

constexpr std::string_view limit_field = "num_predict";

constexpr auto routes = std::to_array<Route>({
    {"/api/chat", &chat},
    {"/api/generate", &generate},
    {"/api/embed", &embed},
    {"/api/embeddings", &openai::embeddings},  // The older route, which has no `truncate`.
});

std::optional<Usage> read_eval_counts(std::string_view /*value*/, std::string_view object) {
  return Usage{token_count(object, "prompt_eval_count"), token_count(object, "eval_count")};
}

constexpr auto reply_fields = std::to_array<ReplyField>({
    {"done", ReplyField::Role::last_if_true},
    {"eval_count", ReplyField::Role::usage, read_eval_counts},
    {"prompt_eval_count", ReplyField::Role::final_usage, read_eval_counts},
});

Result<> read_output(const RequestRules& /*rules*/, Request& request) {
  const std::string_view given = request.fields["options"];
  const Fields options =
      TRY(read_sampling_object("options", given.empty() ? "{}" : given, request));
  request.limit_field = limit_field;
  // Zero or less asks for no limit.
  if (const auto limit = json::to_count(options.last(limit_field))) request.limit = Tokens{*limit};
  return {};
}

void write_num_predict(const Request& request, Tokens limit, std::vector<json::Edit>& edits) {
  edits.push_back({"options", json::edited(request.fields["options"],
                                           {{limit_field, std::to_string(limit.value)}})});
}

/// A chat without messages only loads the model.
Result<std::string_view> read_any_messages(json::Shortcuts shortcuts, Request& request) {
  if (request.fields["messages"].empty()) return std::string_view();
  return read_messages(shortcuts, request);
}

bool is_error(std::string_view body) { return json::is_string(json::member(body, "error")); }

std::string format_error(const ApiError& error) {
  return fmt::format(R"({{"error":{},"code":"{}"}})", json::quote(error.message), error.code);
}

std::string frame_error(const ApiError& /*error*/, std::string_view body) {
  return fmt::format("{}\n", body);
}

}  // namespace

constinit const Endpoint chat{.read_output = read_output,
                              .read_input = read_any_messages,
                              .write_limit = write_num_predict,
                              .streams_by_default = true};

constinit const Endpoint generate{.read_output = read_output,
                                  .read_input = read_parts,
                                  .write_limit = write_num_predict,
                                  .streams_by_default = true};

constinit const Endpoint embed{.read_input = read_texts, .write_limit = write_num_predict};

constinit const Api api{
    .owns_path = [](std::string_view path) { return path.starts_with("/api/"); },
    .routes = routes,
    .reply_fields = reply_fields,
    .is_error = is_error,
    .format_error = format_error,
    .frame_error = frame_error,
    .allows_comments = false};

}  // namespace oomless::protocol::ollama
