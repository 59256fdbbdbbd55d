#include "protocol/responses.h"

#include <algorithm>
#include <array>

#include "protocol/input.h"
#include "protocol/openai/api.h"
#include "protocol/output_limit.h"
#include "protocol/splice/stream_format.h"

namespace oomless::protocol::responses {
namespace {

constexpr std::string_view limit_field = "max_output_tokens";

constexpr auto routes = std::to_array<Route>({{"/v1/responses", &create}, {"/responses", &create}});

std::optional<Usage> read_response_usage(std::string_view response, std::string_view /*object*/) {
  return read_token_counts(json::member(response, "usage"));
}

constexpr auto reply_fields = std::to_array<ReplyField>({
    {"response", ReplyField::Role::final_usage, read_response_usage},
    {"response.created", ReplyField::Role::preamble_type},
    {"response.in_progress", ReplyField::Role::preamble_type},
    {"response.completed", ReplyField::Role::last_type},
    {"response.incomplete", ReplyField::Role::last_type},
    {"response.failed", ReplyField::Role::last_type},
});

Result<> check(const RequestRules& rules, const Request& request) {
  if (rules.runs_in_background && request.fields.is_set("background"))
    return fail("'background' would let the answer outlast its reservation");
  return {};
}

Result<> read_output(const RequestRules& rules, Request& request) {
  TRY(read_limit(limit_field, /*first_wins=*/false, request));
  // A server that makes a chat of it may obey a chat's limit in place of its own default.
  const auto is_given = [&](std::string_view name) { return !request.fields[name].empty(); };
  if (std::ranges::any_of(limit_fields, is_given)) request.default_limit = Tokens::max();
  return read_choices(rules, request);
}

void write_output_limit(const Request& request, Tokens limit, std::vector<json::Edit>& edits) {
  write_limit(limit_field, request, limit, edits);
}

std::string frame_error(const ApiError& error, std::string_view body) {
  return fmt::format("event: error\ndata: {}\n\n",
                     json::edited(body, {{"type", R"("error")"},
                                         {"code", json::quote(error.code)},
                                         {"message", json::quote(error.message)}}));
}

}  // namespace

constinit const Endpoint create{.read_output = read_output,
                                .read_input = read_parts,
                                .write_limit = write_output_limit,
                                .check = check,
                                .stream_format = &responses_stream};

constinit const Api api{
    .owns_path = [](std::string_view path) { return path.ends_with("/responses"); },
    .routes = routes,
    .reply_fields = reply_fields,
    .is_error = openai::is_error,
    .format_error = openai::format_error,
    .frame_error = frame_error};

}  // namespace oomless::protocol::responses
