#include "gateway/turn.h"

#include <algorithm>

#include "base/quantity.h"
#include "base/text.h"
#include "gateway/keys.h"

namespace oomless::gateway {
namespace {

using admission::Status;
using admission::Ticket;
using net::Io;
using net::Task;

Refused refusal_for(const Gateway& gateway, const Backend& backend, const Exchange& exchange,
                    const Ticket& ticket) {
  const auto busy = [&](std::string_view code, std::string_view reason) {
    const std::string_view cause = gateway.memory_is_short ? "short of memory" : "busy";
    return refused(gateway.options.conventions.busy_status, code,
                   fmt::format("The server is {}: {}.", cause, reason));
  };
  const auto patience = [&] { return format_duration(ticket.deadline() - exchange.arrival()); };
  switch (ticket.status()) {
    case Status::queue_full:
      return busy("queue_full",
                  fmt::format("its queue of {} is full", gateway.options.limits.queue.size));
    case Status::timed_out:
      return busy("queue_timeout", "the request's turn did not come within " + patience());
    case Status::too_late:
      return busy("queue_timeout", "the request's turn cannot come within " + patience());
    case Status::too_large:
      return not_ready("the engine's capacity has just changed");
    default:
      return exchange.has_begun()
                 ? upstream_failed("was lost")
                 : not_ready(gateway.draining ? "it is shutting down" : backend.state);
  }
}

/// Replaces what earlier requests left in the slots with one token each.
Task<Granted<>> scrub(Backend& backend, Exchange& exchange, Ticket& ticket) {
  exchange.watch_client(false);  // The slots' state would be unknown if this were broken off.
  for (const admission::SlotId slot : ticket.placement().scrub) {
    const std::string body =
        fmt::format(R"({{"prompt":[0],"n_predict":1,"cache_prompt":false,"id_slot":{}}})", slot);
    const Io<net::Upstream::Reply> reply = co_await backend.upstream.call(
        exchange.waiter(), "/completion", body, Clock::now() + count_timeout);
    exchange.watch_client(!reply);
    if (!reply) co_return exchange.unreachable(reply.error());
  }
  ticket.note_scrubbed(Clock::now());
  exchange.watch_client(true);
  co_return Granted<>();
}

}  // namespace

Granted<admission::Standing> standing_of(const Conventions& conventions, const net::Head& head) {
  constexpr int highest_priority = 1'000'000;
  constexpr double longest_patience_ms = 1e9;
  admission::Standing standing;
  if (const std::string_view given = head.header(conventions.priority_header); !given.empty()) {
    const std::optional<int> priority = parse_number<int>(given);
    if (!priority) return invalid_request(conventions.priority_header + " must be a whole number.");
    standing.priority = std::clamp(*priority, -highest_priority, highest_priority);
  }
  std::string_view tenant = head.header(conventions.tenant_header);
  if (tenant.empty()) tenant = key_in(head);
  standing.tenant = std::hash<std::string_view>()(tenant);

  const std::string_view deadline = head.header(conventions.deadline_header);
  std::optional<double> milliseconds = parse_number<double>(deadline);
  if (!deadline.empty() && !(milliseconds >= 0))
    return invalid_request(conventions.deadline_header + " must be a number of milliseconds.");
  // The official SDKs say when they will give up.
  if (const auto seconds = parse_number<double>(head.header("X-Stainless-Read-Timeout"));
      !milliseconds && seconds > 0)
    milliseconds = *seconds * 1000;
  if (milliseconds)
    standing.patience = std::chrono::milliseconds(
        static_cast<std::int64_t>(std::min(*milliseconds, longest_patience_ms)));
  return standing;
}

Ticket join_queue(Backend& backend, Exchange& exchange, const admission::Demand& demand,
                  const admission::Standing& standing) {
  exchange.record().reserved = demand.need;
  return backend.scheduler.submit(
      demand, exchange.arrival(), Clock::now(), [&waiter = exchange.waiter()] { waiter.wake(); },
      standing);
}

Task<Granted<>> wait_for_turn(const Gateway& gateway, Backend& backend, Exchange& exchange,
                              Ticket& ticket) {
  while (ticket.status() == Status::waiting) {
    exchange.keep_alive();
    const Io<> slept = co_await exchange.waiter().sleep(
        std::min(ticket.deadline(), Clock::now() + keep_alive_interval));
    if (slept) continue;
    if (slept.error() == net::Fault::interrupted) co_return exchange.interruption();
    if (Clock::now() >= ticket.deadline()) backend.scheduler.advance(Clock::now());
  }
  if (ticket.status() != Status::admitted)
    co_return refusal_for(gateway, backend, exchange, ticket);
  Record& record = exchange.record();
  if (!record.queued) record.queued = Clock::now() - exchange.arrival();
  record.reserved = ticket.placement().reserved;
  if (ticket.placement().scrub.empty()) co_return Granted<>();
  co_return co_await scrub(backend, exchange, ticket);
}

}  // namespace oomless::gateway
