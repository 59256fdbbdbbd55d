#include "gateway/dispatch.h"

#include "base/text.h"
#include "gateway/job.h"
#include "gateway/relay.h"
#include "gateway/turn.h"

namespace oomless::gateway {
namespace {

using engine::openai::Request;
using net::Task;

/// Keeps a request on its engine's list.
class Visit {
 public:
  Visit(Backend& backend, Exchange& exchange)
      : list_(backend.visitors), place_(list_.insert(list_.end(), &exchange)) {}
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() { list_.erase(place_); }

 private:
  std::list<Exchange*>& list_;
  std::list<Exchange*>::iterator place_;
};

/// Holds a route that is not priced to `--max-output`. Where it is not known which field the route
/// reads, only a request for more can be refused.
Granted<std::optional<std::string>> capped_body(const Terms& terms, std::string_view body,
                                                const Purpose& purpose) {
  const std::string_view limit_field = purpose.limit_field;
  if (!terms.max_output || !purpose.takes_a_turn) return std::nullopt;
  if (!json::is_object(trim(body)) || !json::validate(body)) {
    if (limit_field.empty()) return std::nullopt;
    return invalid_request("The request's body must be a JSON object.");
  }
  std::vector<json::Edit> edits;
  Tokens limit = *terms.max_output;
  for (const std::string_view field : {"max_tokens", "max_completion_tokens", "n_predict"}) {
    const std::optional<std::int64_t> asked = json::to_integer(json::member(body, field));
    if (asked >= 0) limit = Tokens{static_cast<std::uint64_t>(*asked)};
    TRY(check_output_cap(terms, field, limit));
    edits.push_back({field, ""});
  }
  if (limit_field.empty()) return std::nullopt;
  edits.push_back({limit_field, std::to_string(limit.value)});
  return json::edited(body, edits);
}

Task<Granted<>> run_unpriced(Gateway& gateway, Backend& backend, Exchange& exchange,
                             const Purpose& purpose, const admission::Standing& standing) {
  auto body = capped_body(backend.terms, exchange.body(), purpose);
  if (!body) co_return Refused(body.error());
  std::optional<admission::Ticket> ticket;
  if (purpose.takes_a_turn) {
    ticket.emplace(join_queue(backend, exchange, worst_case_demand(backend.terms), standing));
    const Granted<> turn = co_await wait_for_turn(gateway, backend, exchange, *ticket);
    if (!turn) co_return turn;
  }
  Errand errand{purpose.target, std::move(*body)};
  Answer answer(exchange, ticket ? &*ticket : nullptr, {});
  const Granted<> carried = co_await relay(gateway, backend, exchange, errand, answer);
  if (carried && ticket && exchange.record().outcome == "ok")
    ticket->note_finished(std::nullopt, Clock::now());
  co_return carried ? answer.conclude() : carried;
}

/// A 500 may be the request's own fault, so it goes to only one other engine.
bool another_may_serve(const Refusal& refusal, bool is_first_try) {
  return (refusal.status == 500 && is_first_try) || refusal.status == 502 ||
         refusal.status == 503 ||
         is_one_of(refusal.code, {"queue_full", "context_length_exceeded"});
}

}  // namespace

Task<Granted<>> dispatch(Gateway& gateway, Exchange& exchange, const Purpose& purpose) {
  const Granted<admission::Standing> standing =
      standing_of(gateway.options.conventions, exchange.head());
  if (!standing) co_return Refused(standing.error());
  engine::Kind kind = gateway.backends.front().kind;
  Result<Request> request;
  if (purpose.api) request = read_request(*purpose.api, exchange.body(), kind);

  Granted<> result;
  for (std::vector<Backend*> tried; request;) {
    Backend* backend = gateway.choose(request->opening, tried);
    // An engine that is not ready may still have its pages, and says itself what it cannot do.
    if (backend == nullptr && tried.empty() && !purpose.takes_a_turn)
      backend = &gateway.backends.front();
    if (backend == nullptr) co_return tried.empty() ? gateway.not_ready() : result;
    if (purpose.api && backend->kind != kind) {
      kind = backend->kind;
      request = read_request(*purpose.api, exchange.body(), kind);
      if (!request) break;
    }
    exchange.record().retries = static_cast<std::uint32_t>(tried.size());
    exchange.start_afresh();
    const Visit visit(*backend, exchange);
    if (purpose.api) {
      Job job(gateway, *backend, exchange, *request, purpose.target);
      result = co_await job.run(*standing);
    } else {
      result = co_await run_unpriced(gateway, *backend, exchange, purpose, *standing);
    }
    if (result && purpose.api) backend->failures = 0;
    if (!result && result.error().status == 500) {
      ++backend->failures;
      backend->last_failure = Clock::now();
    }
    if (result || exchange.has_begun() || exchange.has_dropped_body() ||
        !another_may_serve(result.error(), tried.empty()))
      co_return result;
    tried.push_back(backend);
  }
  co_return invalid_request(request.error().message + ".");
}

}  // namespace oomless::gateway
