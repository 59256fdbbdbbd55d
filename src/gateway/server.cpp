#include "gateway/server.h"

#include <algorithm>
#include <csignal>

#include <malloc.h>

#include "base/quantity.h"
#include "base/text.h"
#include "gateway/health.h"
#include "gateway/lobby.h"
#include "gateway/log.h"
#include "gateway/monitor.h"
#include "gateway/routes.h"
#include "gateway/supervisor.h"
#include "platform/host/descriptor.h"

namespace oomless::gateway {
namespace {

using net::Fault;
using net::Io;
using net::Task;

Task<> refuse_head(Gateway& gateway, net::Connection& client, net::Waiter& waiter, Fault fault) {
  net::Head unread;
  unread.keep_alive = false;
  Exchange exchange(client, waiter, std::move(unread), gateway.holdings);
  const Refused refusal =
      fault == Fault::too_large
          ? refused(431, "request_too_large",
                    fmt::format("The request's headers are over the limit of {}.",
                                format_size(Bytes{net::max_head_bytes})))
          : invalid_request("The request is not HTTP/1.1.");
  exchange.refuse(refusal.value(), std::chrono::seconds(0));
  co_await exchange.flush();
  gateway.metrics.count(exchange.record());
}

Task<> serve_connection(Gateway& gateway, net::Loop& loop, Lobby& lobby, net::Socket socket) {
  net::Waiter waiter(loop);
  Seat seat(lobby, waiter);
  net::Connection client(std::move(socket), waiter);
  while (true) {
    seat.set_idle(true);
    Io<net::Head> head =
        co_await client.read_head(net::MessageKind::request, Clock::now() + head_timeout);
    seat.set_idle(false);
    if (!head && head.error() != Fault::too_large && head.error() != Fault::malformed) co_return;
    if (!head) {
      co_await refuse_head(gateway, client, waiter, head.error());
      break;
    }
    Exchange exchange(client, waiter, std::move(*head), gateway.holdings);
    co_await answer(gateway, exchange);
    if (!exchange.can_continue()) break;
    if (client.has_input()) co_await waiter.yield();
  }
  // Closing on a client that is still sending would reset the connection before it read the reply.
  seat.set_idle(true);
  co_await client.close_and_wait(Clock::now() + linger_timeout);
}

Task<> accept_connections(Gateway& gateway, net::Loop& loop, Lobby& lobby, net::Listener listener) {
  constexpr unsigned accepts_between_yields = 64;
  net::Waiter waiter(loop);
  for (unsigned accepted = 1;; ++accepted) {
    while (lobby.busy.size() >= lobby.limit) co_await waiter.pause(poll_interval);
    Io<net::Socket> socket = co_await listener.accept(waiter);
    if (!lobby.idle.empty() && lobby.idle.size() + lobby.busy.size() >= lobby.limit)
      lobby.dismiss_oldest();
    if (socket) loop.spawn(serve_connection(gateway, loop, lobby, std::move(*socket)));
    if (accepted % accepts_between_yields == 0) co_await waiter.yield();
  }
}

/// What time alone brings about.
Task<> keep_house(Gateway& gateway, net::Loop& loop) {
  constexpr Duration idle_lifetime = std::chrono::seconds(2);  // vLLM closes one after five.
  net::Waiter waiter(loop);
  while (true) {
    co_await waiter.pause(poll_interval / 2);
    const Instant now = Clock::now();
    for (Backend& backend : gateway.backends) {
      backend.scheduler.advance(now);
      backend.upstream.drop_idle(now - idle_lifetime);
    }
    gateway.replays.expire(now);
    flush_log();
  }
}

Task<> drain(Gateway& gateway, net::Loop& loop) {
  net::Waiter waiter(loop);
  const Duration timeout = gateway.options.limits.drain_timeout;
  log_info(fmt::format("draining {} requests, for up to {}; a second signal stops at once",
                       gateway.requests_in_flight, format_duration(timeout)));
  gateway.draining = true;
  for (Backend& backend : gateway.backends) backend.scheduler.drain();
  const Instant deadline = Clock::now() + timeout;
  while (gateway.requests_in_flight > 0 && Clock::now() < deadline) {
    co_await waiter.pause(poll_interval);
  }
  gateway.stopping = true;
}

/// Keeps the engine, if it is the gateway's, and then ends the loop.
Task<> live(Gateway& gateway, net::Loop& loop) {
  net::Waiter waiter(loop);
  co_await waiter.yield();
  if (!gateway.options.command.empty()) co_await supervise_engine(gateway, waiter);
  while (!gateway.stopping && gateway.outcome) co_await waiter.pause(poll_interval);
  gateway.stopping = true;
  for (Backend& backend : gateway.backends) {
    backend.scheduler.close();
    for (Exchange* exchange : backend.visitors) exchange->abandon();
  }
  // Requests that are left have a moment to tell their clients that they failed.
  if (gateway.requests_in_flight > 0) co_await waiter.pause(4 * poll_interval);
  loop.stop();
}

/// Each request takes two descriptors, and the usual soft limit is 1024. Returns how many
/// connections there are descriptors for.
std::size_t make_room_for(std::size_t connections) {
  constexpr std::uint64_t spare = 128;
  const std::optional<std::uint64_t> limit = host::allow_descriptors(2 * connections + spare);
  if (!limit) return connections;
  const std::size_t possible = (*limit - std::min(spare, *limit / 2)) / 2;
  if (possible < connections)
    log_info(fmt::format("the limit on open files allows {} connections", possible));
  return std::min(connections, possible);
}

}  // namespace

Result<Result<>> run(Options options) {
  std::signal(SIGPIPE, SIG_IGN);
  // Freed bodies are used again, and not given back and faulted in for each request.
  mallopt(M_MMAP_THRESHOLD, 2 << 20);   // NOLINT(concurrency-mt-unsafe): there is one thread.
  mallopt(M_TRIM_THRESHOLD, 32 << 20);  // NOLINT(concurrency-mt-unsafe)
  net::Loop loop;
  Lobby lobby{make_room_for(options.limits.max_connections)};
  Gateway gateway(std::move(options));
  const Options& given = gateway.options;
  net::Listener listener =
      TRY(net::Listener::open(loop, given.listen, given.tls, given.share_port));
  std::vector<std::string> upstreams;
  std::ranges::transform(given.upstreams, std::back_inserter(upstreams), &net::Url::to_string);
  log_info(fmt::format("listening on {}://{}{}, in front of {}", given.tls ? "https" : "http",
                       listener.address().to_string(), given.prefix, join(upstreams, ", ")));
  loop.on_signals({SIGTERM, SIGINT}, [&](int /*signal*/) {
    if (gateway.draining) {
      gateway.stopping = true;
    } else {
      loop.spawn(drain(gateway, loop));
    }
  });
  loop.spawn(live(gateway, loop));
  for (Backend& backend : gateway.backends) loop.spawn(follow_health(gateway, backend, loop));
  for (Backend& backend : gateway.backends) loop.spawn(poll_engine(backend, loop));
  loop.spawn(monitor_memory(gateway, loop));
  loop.spawn(keep_watch(gateway, loop));
  loop.spawn(keep_house(gateway, loop));
  loop.spawn(accept_connections(gateway, loop, lobby, std::move(listener)));
  loop.run();
  flush_log();
  Result<Result<>> served(tl::in_place, gateway.outcome);
  return served;
}

}  // namespace oomless::gateway
