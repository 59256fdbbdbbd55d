#include "gateway/request/passthrough.h"

#include "base/text.h"
#include "gateway/request/admission_wait.h"
#include "gateway/request/token_cost.h"
#include "gateway/upstream/upstream_request.h"

namespace oomless::gateway {
namespace {

HttpResult<> check_json(const engine::EngineProtocol& protocol, const Exchange& exchange,
                        std::string_view path) {
  const net::Head& head = exchange.head();
  if (head.method != "POST" || exchange.body().empty() || !protocol.logs_invalid_json(path) ||
      head.header("Content-Type").starts_with("multipart/"))
    return {};
  const Result<> valid = json::validate(exchange.body());
  if (valid) return {};
  return invalid_request(
      fmt::format("The request's body cannot be read: {}.", valid.error().message));
}

/// Without a `limit_field` to write, only a request for more than the cap can be rejected.
HttpResult<std::optional<std::string>> capped_body(const EffectiveLimits& limits,
                                                   std::string_view body,
                                                   std::string_view limit_field) {
  if (!json::is_object(trim(body)) || !json::validate(body)) {
    if (limit_field.empty()) return std::nullopt;
    return invalid_request("The request's body must be a JSON object.");
  }
  std::vector<json::Edit> edits;
  Tokens limit = *limits.max_output;
  for (const std::string_view field : {"max_tokens", "max_completion_tokens", "n_predict"}) {
    const std::optional<std::int64_t> asked = json::to_integer(json::member(body, field));
    if (asked >= 0) limit = Tokens{static_cast<std::uint64_t>(*asked)};
    TRY(check_output_cap(limits, field, limit));
    edits.push_back({field, ""});
  }
  if (limit_field.empty()) return std::nullopt;
  edits.push_back({limit_field, std::to_string(limit.value)});
  return json::edited(body, edits);
}

}  // namespace

net::Task<HttpResult<>> pass_through(const RequestContext& context, std::string_view path,
                                     bool may_generate, std::string_view limit_field) {
  const EffectiveLimits& limits = context.backend.limits;
  if (HttpResult<> valid = check_json(context.backend.protocol(), context.exchange, path); !valid)
    co_return valid;
  UpstreamRequest request;
  if (may_generate && limits.max_output) {
    auto body = capped_body(limits, context.exchange.body(), limit_field);
    if (!body) co_return Rejection(body.error());
    request.body = std::move(*body);
  }
  std::optional<admission::Ticket> ticket;
  if (may_generate) {
    ticket.emplace(enqueue(context, worst_case_demand(limits)));
    const HttpResult<> admitted = co_await wait_for_admission(context, *ticket);
    if (!admitted) co_return admitted;
  }
  ResponseWriter response(context.exchange, ticket ? &*ticket : nullptr, {});
  const HttpResult<> sent = co_await send_upstream(context, request, response);
  if (sent && ticket && context.exchange.record().outcome == "ok")
    ticket->note_finished(std::nullopt, Clock::now());
  co_return sent ? response.finish() : sent;
}

}  // namespace oomless::gateway
