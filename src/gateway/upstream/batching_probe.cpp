#include "gateway/upstream/batching_probe.h"

#include "engine/protocol/discovery.h"

namespace oomless::gateway {
namespace {

constexpr Duration batching_probe_timeout = std::chrono::seconds(5);

/// Whether the engine says, in an event of `stream`, that it has been writing for over `seconds`.
net::Task<bool> outlasts(net::Connection& engine, std::string& stream,
                         const engine::BatchingProbe& probe, double seconds, Instant deadline) {
  for (;;) {
    std::string_view rest = stream;
    while (const std::optional<protocol::Event> event = engine::reply_parser().take_event(rest)) {
      if (probe.read_decode_time(event->data) > seconds) co_return true;
    }
    stream.erase(0, stream.size() - rest.size());
    if (engine.body_has_ended()) co_return false;
    const net::Io<> read = co_await engine.read_some_body(stream, deadline);
    if (!read) co_return false;
  }
}

}  // namespace

net::Task<bool> batches_continuously(net::Upstream& upstream, net::Waiter& waiter,
                                     const engine::BatchingProbe& probe) {
  const Instant start = Clock::now();
  const Instant deadline = start + batching_probe_timeout;
  net::Io<net::Socket> socket = co_await upstream.connect(waiter, deadline);
  if (!socket) co_return false;
  net::Connection engine(std::move(*socket), waiter);
  const std::string head = upstream.own_head(probe.stream.route, probe.stream.body);
  const net::Io<> sent = co_await engine.write(head, probe.stream.body, batching_probe_timeout);
  if (!sent) co_return false;
  const net::Io<net::Head> reply = co_await engine.read_head(net::MessageKind::response, deadline);
  if (!reply || reply->status != 200) co_return false;

  std::string stream;
  bool overlaps = co_await outlasts(engine, stream, probe, 0, deadline);
  if (overlaps) {
    const auto other =
        co_await upstream.call(waiter, probe.other.route, probe.other.body, deadline);
    overlaps = other && other->status == 200;
  }
  // The stream began after `start`. By the engine's own clock, it then went on after that reply.
  if (overlaps)
    overlaps = co_await outlasts(engine, stream, probe, to_seconds(Clock::now() - start), deadline);
  co_await engine.close_and_wait(Clock::now() + batching_probe_timeout);
  co_return overlaps;
}

}  // namespace oomless::gateway
