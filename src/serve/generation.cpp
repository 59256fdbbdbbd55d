#include "serve/generation.h"

#include <algorithm>

#include "base/quantity.h"
#include "base/text.h"
#include "engine/openai/json_text.h"
#include "serve/counting.h"
#include "serve/relay.h"

namespace oomless::serve {
namespace {

using admission::Status;
using admission::Ticket;
using engine::openai::Request;
using net::Io;
using net::Task;

constexpr std::size_t remembered_openings = 1024;

bool was_seen_recently(Gateway& gateway, std::string_view opening) {
  if (opening.empty()) return false;
  std::deque<std::size_t>& recent = gateway.recent_openings;
  const std::size_t hash = std::hash<std::string_view>()(opening);
  const bool seen = std::erase(recent, hash) > 0;
  recent.push_back(hash);
  if (recent.size() > remembered_openings) recent.pop_front();
  return seen;
}

Refused refusal_for(const Gateway& gateway, Status status) {
  const admission::QueueLimits& queue = gateway.options.limits.queue;
  if (status == Status::queue_full) {
    return refused(429, "queue_full",
                   fmt::format("The server is busy, and its queue of {} is full.", queue.size));
  }
  if (status == Status::timed_out) {
    return refused(429, "queue_timeout",
                   fmt::format("The server is busy: the request's turn did not come within {}.",
                               format_duration(queue.timeout)));
  }
  if (status == Status::too_large) return not_ready("the engine's capacity has just changed");
  return gateway.not_ready();
}

/// Replaces what earlier requests left in the slots with one token each.
Task<Granted<>> scrub(Gateway& gateway, Exchange& exchange, Ticket& ticket) {
  exchange.watch_client(false);  // The slots' state would be unknown if this were broken off.
  for (const admission::SlotId slot : ticket.placement().scrub) {
    const std::string body =
        fmt::format(R"({{"prompt":[0],"n_predict":1,"cache_prompt":false,"id_slot":{}}})", slot);
    const Io<Upstream::Reply> reply = co_await gateway.upstream.call(
        exchange.waiter(), "/completion", body, Clock::now() + count_timeout);
    if (!reply) co_return unreachable(reply.error());
  }
  ticket.note_scrubbed(Clock::now());
  exchange.watch_client(true);
  co_return Granted<>();
}

Ticket join_queue(Gateway& gateway, Exchange& exchange, const admission::Demand& demand) {
  exchange.record().reserved = demand.need;
  return gateway.scheduler.submit(demand, exchange.arrival(), Clock::now(),
                                  [&waiter = exchange.waiter()] { waiter.wake(); });
}

Task<Granted<>> wait_for_turn(Gateway& gateway, Exchange& exchange, Ticket& ticket) {
  while (ticket.status() == Status::waiting) {
    const Io<> slept = co_await exchange.waiter().sleep(ticket.deadline());
    if (slept) continue;
    if (slept.error() == net::Fault::interrupted) co_return client_left();
    gateway.scheduler.advance(Clock::now());
  }
  if (ticket.status() != Status::admitted) co_return refusal_for(gateway, ticket.status());
  exchange.record().queued = Clock::now() - exchange.arrival();
  if (ticket.placement().scrub.empty()) co_return Granted<>();
  co_return co_await scrub(gateway, exchange, ticket);
}

/// Sets the limit in the fields that the client used, so that no other one overrides it.
void write_limit(const Request& request, Tokens limit, std::vector<json::Edit>& edits) {
  for (const std::string_view field : engine::openai::limit_fields) {
    const bool is_needed = field == "max_tokens" && request.limit_field != "max_completion_tokens";
    if (is_needed || !json::member(request.body, field).empty()) {
      edits.push_back({field, std::to_string(limit.value)});
    }
  }
}

Errand make_errand(const Gateway& gateway, const Request& request, const Price& price,
                   Ticket& ticket) {
  Errand errand{.ticket = &ticket,
                .one_sequence = request.choices == 1 && request.prompts.size() <= 1,
                .api = request.api};
  std::vector<json::Edit> edits;
  if (price.limit) write_limit(request, *price.limit, edits);
  if (const auto slot = ticket.placement().slot)
    edits.push_back({"id_slot", std::to_string(*slot)});
  if (gateway.options.engine == engine::Kind::llama_cpp) {
    // llama-server notices that a client has left only when it has something to send. So it is
    // always asked for a stream, and for progress while it reads the prompt.
    errand.assemble = !request.stream && !request.needs_whole_reply;
    errand.drop_progress = !request.wants_progress;
    if (errand.assemble) {
      edits.push_back({"stream", "true"});
      edits.push_back({"stream_options", R"({"include_usage":true})"});
    }
    if (errand.assemble || request.stream) edits.push_back({"return_progress", "true"});
  }
  if (!edits.empty()) errand.body = json::edited(request.body, edits);
  return errand;
}

/// Holds a route that is not priced to `--max-output`.
Granted<std::optional<std::string>> capped_body(const Terms& terms, std::string_view body,
                                                std::string_view limit_field) {
  if (!terms.max_output || limit_field.empty()) return std::nullopt;
  if (!json::is_object(trim(body)))
    return invalid_request("The request's body must be a JSON object.");
  std::vector<json::Edit> edits;
  Tokens limit = *terms.max_output;
  for (const std::string_view field :
       {"max_output_tokens", "max_tokens", "max_completion_tokens", "n_predict"}) {
    const std::optional<std::int64_t> asked = json::to_integer(json::member(body, field));
    if (asked >= 0) limit = Tokens{static_cast<std::uint64_t>(*asked)};
    TRY(check_output_cap(terms, field, limit));
    edits.push_back({field, ""});
  }
  edits.push_back({limit_field, std::to_string(limit.value)});
  return json::edited(body, edits);
}

}  // namespace

Task<Granted<>> generate(Gateway& gateway, Exchange& exchange, engine::openai::Api api,
                         std::string_view target) {
  const Result<Request> request = read_request(api, exchange.body(), gateway.options.engine);
  if (!request) co_return invalid_request(request.error().message + ".");
  if (!gateway.scheduler.accepts_requests()) co_return gateway.not_ready();
  const Granted<> allowed = check_output_cap(gateway.terms, request->limit_field, request->limit);
  if (!allowed) co_return allowed;

  const Granted<std::vector<PromptSize>> sizes = co_await size_prompts(gateway, exchange, *request);
  if (!sizes) co_return Refused(sizes.error());
  if (sizes->front().is == PromptSize::Is::exact) {
    Tokens& prompt = exchange.record().prompt.emplace();
    for (const PromptSize& size : *sizes) prompt += size.tokens;
  }
  Granted<Price> priced = price(gateway.terms, *request, *sizes);
  if (!priced) co_return Refused(priced.error());
  priced->demand.probably_cached = was_seen_recently(gateway, request->opening);

  Ticket ticket = join_queue(gateway, exchange, priced->demand);
  const Granted<> turn = co_await wait_for_turn(gateway, exchange, ticket);
  if (!turn) co_return turn;
  Errand errand = make_errand(gateway, *request, *priced, ticket);
  errand.target = target;
  co_return co_await relay(gateway, exchange, std::move(errand));
}

Task<Granted<>> run_unpriced(Gateway& gateway, Exchange& exchange, std::string_view target,
                             std::string_view limit_field) {
  if (!gateway.scheduler.accepts_requests()) co_return gateway.not_ready();
  auto body = capped_body(gateway.terms, exchange.body(), limit_field);
  if (!body) co_return Refused(body.error());
  Ticket ticket = join_queue(gateway, exchange, worst_case_demand(gateway.terms));
  const Granted<> turn = co_await wait_for_turn(gateway, exchange, ticket);
  if (!turn) co_return turn;
  Errand errand{.target = target, .body = std::move(*body), .ticket = &ticket};
  co_return co_await relay(gateway, exchange, std::move(errand));
}

}  // namespace oomless::serve
