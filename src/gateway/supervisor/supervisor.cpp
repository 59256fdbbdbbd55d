#include "gateway/supervisor/supervisor.h"

#include <algorithm>

#include "gateway/telemetry/log.h"
#include "platform/host/child_process.h"

namespace oomless::gateway {
namespace {

using namespace std::chrono_literals;

constexpr Duration stop_timeout = 10s;
constexpr Duration first_delay = 500ms;
constexpr Duration longest_delay = 30s;

constexpr Duration hang_until_restart = 1min;

/// After a run this long, the next restart is the first again.
constexpr Duration steady_run = 1min;

net::Task<> stop(host::ChildProcess& engine, net::Waiter& waiter, Duration timeout) {
  engine.ask_to_stop();
  const Instant deadline = Clock::now() + timeout;
  while (!engine.ending() && Clock::now() < deadline) co_await waiter.pause(poll_interval);
}

}  // namespace

net::Task<> supervise_engine(Gateway& gateway, Model& model, net::Waiter& waiter) {
  Backend& backend = model.backends().front();
  Duration delay = first_delay;
  while (true) {
    if (const Result<> launched = model.start_process(gateway.options.host_memory); !launched) {
      gateway.outcome = launched;
      co_return;
    }
    const Instant started = Clock::now();
    log_info(fmt::format("the engine is process {}", *model.pid()));
    std::optional<host::Ending> end;
    bool has_hung = false;
    while (!gateway.stopping && !end && !has_hung) {
      co_await waiter.pause(poll_interval);
      end = model.process()->ending();
      has_hung = backend.hung_since && Clock::now() - *backend.hung_since > hang_until_restart;
    }
    if (!end && !has_hung) {
      model.recorder().note_stop();
      // With a request still open, an engine may neither serve it nor exit.
      co_await stop(*model.process(), waiter,
                    gateway.requests_in_flight > 0 ? poll_interval : stop_timeout);
      model.kill_process();
      co_return;
    }

    model.kill_process();
    backend.scheduler.close();
    backend.state = "the engine is restarting";
    const std::string ending = end ? end->words() : "has been killed, since it hung";
    if (backend.was_ready || gateway.draining) log_warning(fmt::format("the engine {}", ending));
    model.recorder().note_death(end);
    if (!backend.was_ready && !gateway.draining) {
      gateway.outcome = fail("the engine {} before it was ready", ending);
      co_return;
    }
    if (Clock::now() - started > steady_run) delay = first_delay;
    const Instant restart = Clock::now() + delay;
    while (!gateway.stopping && (gateway.draining || Clock::now() < restart)) {
      co_await waiter.pause(poll_interval);
    }
    if (gateway.stopping) co_return;
    delay = std::min(delay * 2, longest_delay);
    gateway.metrics.count_restart();
  }
}

}  // namespace oomless::gateway
