#include "serve/server.h"

#include <csignal>

#include <sys/resource.h>

#include "base/quantity.h"
#include "serve/log.h"
#include "serve/monitor.h"
#include "serve/routes.h"
#include "serve/supervisor.h"

namespace oomless::serve {
namespace {

using net::Fault;
using net::Io;
using net::Task;

Task<> refuse_head(Gateway& gateway, net::Connection& client, net::Waiter& waiter, Fault fault) {
  net::Head unread;
  unread.keep_alive = false;
  Exchange exchange(client, waiter, std::move(unread), gateway.bodies);
  const Refused refusal =
      fault == Fault::too_large
          ? refused(431, "request_too_large",
                    fmt::format("The request's headers are over the limit of {}.",
                                format_size(Bytes{net::max_head_bytes})))
          : invalid_request("The request is not HTTP/1.1.");
  co_await exchange.refuse(refusal.value(), std::chrono::seconds(0));
  gateway.metrics.count(exchange.record());
}

Task<> serve_connection(Gateway& gateway, net::Loop& loop, net::Socket socket) {
  Allowance::Share place(gateway.connections);
  require(place.resize(1), "a connection is accepted only where there is room");
  net::Waiter waiter(loop);
  net::Connection client(std::move(socket), waiter);
  while (true) {
    Io<net::Head> head =
        co_await client.read_head(net::MessageKind::request, Clock::now() + head_timeout);
    if (!head && (head.error() == Fault::closed || head.error() == Fault::timeout)) co_return;
    if (!head) {
      co_await refuse_head(gateway, client, waiter, head.error());
      break;
    }
    Exchange exchange(client, waiter, std::move(*head), gateway.bodies);
    co_await answer(gateway, exchange);
    if (!exchange.can_continue()) break;
    co_await waiter.yield();
  }
  // Closing on a client that is still sending would reset the connection before it read the reply.
  co_await client.close_and_wait(Clock::now() + linger_timeout);
}

Task<> accept_connections(Gateway& gateway, net::Loop& loop, net::Listener listener) {
  net::Waiter waiter(loop);
  while (true) {
    while (gateway.connections.used() >= max_connections) co_await waiter.pause(poll_interval);
    Io<net::Socket> socket = co_await listener.accept(waiter);
    if (socket) loop.spawn(serve_connection(gateway, loop, std::move(*socket)));
  }
}

Task<> drain(Gateway& gateway, net::Loop& loop) {
  net::Waiter waiter(loop);
  const Duration timeout = gateway.options.limits.drain_timeout;
  log_info(fmt::format("draining {} requests, for up to {}; a second signal stops at once",
                       gateway.requests_in_flight, format_duration(timeout)));
  gateway.draining = true;
  gateway.scheduler.drain();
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
  gateway.scheduler.close();
  // Requests that are left have a moment to tell their clients that they failed.
  if (gateway.requests_in_flight > 0) co_await waiter.pause(4 * poll_interval);
  loop.stop();
}

/// Each request takes two descriptors, and the usual soft limit is 1024.
void raise_descriptor_limit() {
  constexpr rlim_t wanted = 3 * max_connections;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted) return;
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Result<Result<>> run(Options options) {
  std::signal(SIGPIPE, SIG_IGN);
  raise_descriptor_limit();
  Gateway gateway(std::move(options));
  const Options& given = gateway.options;
  net::Loop loop;
  net::Listener listener =
      TRY(net::Listener::open(loop, given.listen, given.tls, given.share_port));
  log_info(fmt::format("listening on {}://{}{}, in front of {}", given.tls ? "https" : "http",
                       listener.address().to_string(), given.prefix, given.upstream.to_string()));
  loop.on_signals({SIGTERM, SIGINT}, [&](int /*signal*/) {
    if (gateway.draining) {
      gateway.stopping = true;
    } else {
      loop.spawn(drain(gateway, loop));
    }
  });
  loop.spawn(live(gateway, loop));
  loop.spawn(monitor_engine(gateway, loop));
  loop.spawn(accept_connections(gateway, loop, std::move(listener)));
  loop.run();
  Result<Result<>> served(tl::in_place, gateway.outcome);
  return served;
}

}  // namespace oomless::serve
