#include "protocol/request.h"

#include <algorithm>

#include "base/text.h"

namespace oomless::protocol {
namespace {

constexpr std::size_t prefix_bytes = 256;

void read_logprobs(Request& request) {
  constexpr std::uint64_t usual_alternatives = 20;
  constexpr std::uint64_t whole_vocabulary = 1U << 18U;
  const Fields& fields = request.fields;
  const auto count = [&](std::string_view name) {
    const std::int64_t value = json::to_integer(fields[name]).value_or(0);
    return value < 0 ? whole_vocabulary : static_cast<std::uint64_t>(value);
  };
  const bool has_default = fields["logprobs"] == "true" && fields["top_logprobs"].empty();
  request.logprobs = std::max({count("logprobs"), count("top_logprobs"), count("n_probs"),
                               has_default ? usual_alternatives : 0});
  if (!fields["prompt_logprobs"].empty()) request.prompt_logprobs = count("prompt_logprobs") + 1;
  if (fields.is_set("echo"))
    request.prompt_logprobs = std::max(request.prompt_logprobs, request.logprobs);
}

Result<> read_switches(Request& request) {
  const Fields& fields = request.fields;
  const std::string_view stream = fields["stream"];
  if (!is_one_of(stream, {"", "true", "false"})) return fail("'stream' must be true or false");
  request.stream = request.endpoint->generates() &&
                   (stream.empty() ? request.endpoint->streams_by_default : stream == "true");
  request.has_adapters = !fields["lora"].empty();
  request.has_tools = fields.is_set("tools");
  request.ignores_eos = fields.is_set("ignore_eos");
  request.needs_whole_reply = fields.is_set("logprobs");
  return {};
}

}  // namespace

Result<Request> parse_request(const Endpoint& endpoint, std::string_view body,
                              const RequestRules& rules) {
  if (body.starts_with(byte_order_mark)) body.remove_prefix(byte_order_mark.size());
  body = trim(body);
  const auto [long_strings, is_ascii] =
      TRY(at("The request's body cannot be read", json::survey(body)));
  if (!json::is_object(body)) return fail("The request's body must be a JSON object");

  Request request{.endpoint = &endpoint, .body = body};
  request.is_ascii = is_ascii;
  request.fields = TRY(Fields::read(body, rules.ignores_name_case, long_strings));
  TRY(read_switches(request));
  if (endpoint.check != nullptr) TRY(endpoint.check(rules, request));
  if (rules.read_extensions != nullptr) TRY(rules.read_extensions(request));
  read_logprobs(request);
  if (endpoint.generates()) {
    TRY(endpoint.read_output(rules, request));
  } else {
    request.limit = Tokens{};
  }
  const std::string_view text = TRY(endpoint.read_input(long_strings, request));
  // The last of these is the one that templates put first.
  for (const std::string_view start : {text, request.fields["system"], request.fields["tools"]}) {
    if (start.size() >= prefix_bytes) request.prefix = start.substr(0, prefix_bytes);
  }
  return request;
}

}  // namespace oomless::protocol
