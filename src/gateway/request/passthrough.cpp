#include "gateway/request/passthrough.h"

#include "base/text.h"
#include "gateway/request/admission_wait.h"
#include "gateway/request/token_cost.h"
#include "gateway/upstream/upstream_request.h"
#include "protocol/output_limit.h"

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

/// No limit is added, since the route's own field for one is not known.
HttpResult<> check_asked_output(const EffectiveLimits& limits, std::string_view body) {
  if (!limits.max_output || !json::is_object(trim(body)) || !json::validate(body)) return {};
  for (const std::string_view field : protocol::limit_fields) {
    if (const auto asked = json::to_count(json::member(body, field)))
      TRY(check_output_cap(limits, field, Tokens{*asked}));
  }
  return {};
}

}  // namespace

net::Task<HttpResult<>> pass_through(const RequestContext& context, std::string_view path,
                                     bool may_generate) {
  const EffectiveLimits& limits = context.backend.limits;
  if (HttpResult<> valid = check_json(context.backend.protocol(), context.exchange, path); !valid)
    co_return valid;
  std::optional<admission::Ticket> ticket;
  if (may_generate) {
    if (HttpResult<> allowed = check_asked_output(limits, context.exchange.body()); !allowed)
      co_return allowed;
    ticket.emplace(enqueue(context, worst_case_demand(limits)));
    const HttpResult<> admitted = co_await wait_for_admission(context, *ticket);
    if (!admitted) co_return admitted;
  }
  UpstreamRequest request;
  ResponseWriter response(context.exchange, ticket ? &*ticket : nullptr, {});
  const HttpResult<> sent = co_await send_upstream(context, request, response);
  if (sent && ticket && context.exchange.record().outcome == "ok")
    ticket->note_finished(std::nullopt, Clock::now());
  co_return sent ? response.finish() : sent;
}

}  // namespace oomless::gateway
