#include "gateway/http/listener.h"

#include "base/quantity.h"
#include "gateway/routing/router.h"

namespace oomless::gateway {
namespace {

using net::Fault;
using net::Io;
using net::Task;

Task<> reject_head(Gateway& gateway, net::Connection& client, net::Waiter& waiter, Fault fault) {
  net::Head unread;
  unread.keep_alive = false;
  Exchange exchange(client, waiter, std::move(unread), gateway.buffers);
  const Rejection rejection =
      fault == Fault::too_large
          ? reject(431, "request_too_large",
                   fmt::format("The request's headers are over the limit of {}.",
                               format_size(Bytes{net::max_head_bytes})))
          : invalid_request("The request is not HTTP/1.1.");
  exchange.send_error(rejection.value(), std::chrono::seconds(0));
  co_await exchange.flush();
  gateway.metrics.count(exchange.record());
}

Task<> serve_connection(Gateway& gateway, net::Loop& loop, ConnectionTable& table,
                        net::Socket socket) {
  net::Waiter waiter(loop);
  ConnectionHandle handle(table, waiter);
  net::Connection client(std::move(socket), waiter);
  while (true) {
    handle.set_idle(true);
    Io<net::Head> head =
        co_await client.read_head(net::MessageKind::request, loop.now() + head_timeout);
    handle.set_idle(false);
    if (!head && head.error() != Fault::too_large && head.error() != Fault::malformed) co_return;
    if (!head) {
      co_await reject_head(gateway, client, waiter, head.error());
      break;
    }
    Exchange exchange(client, waiter, std::move(*head), gateway.buffers);
    co_await route_request(gateway, exchange);
    if (!exchange.can_continue()) break;
    if (client.has_input()) co_await waiter.yield();
  }
  // Closing on a client that is still sending would reset the connection before it read the reply.
  handle.set_idle(true);
  co_await client.close_and_wait(Clock::now() + linger_timeout);
}

}  // namespace

Task<> accept_connections(Gateway& gateway, net::Loop& loop, ConnectionTable& table,
                          net::Listener listener) {
  constexpr unsigned accepts_between_yields = 64;
  net::Waiter waiter(loop);
  for (unsigned accepted = 1;; ++accepted) {
    while (table.busy.size() >= table.limit) co_await waiter.pause(poll_interval);
    Io<net::Socket> socket = co_await listener.accept(waiter);
    if (!table.idle.empty() && table.idle.size() + table.busy.size() >= table.limit)
      table.evict_oldest_idle();
    if (socket) loop.spawn(serve_connection(gateway, loop, table, std::move(*socket)));
    if (accepted % accepts_between_yields == 0) co_await waiter.yield();
  }
}

}  // namespace oomless::gateway
