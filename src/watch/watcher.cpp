#include "watch/watcher.h"

#include <array>
#include <csignal>

#include "base/json_text.h"
#include "base/text.h"
#include "platform/net/upstream.h"
#include "watch/metrics.h"
#include "watch/monitor.h"
#include "watch/views.h"

namespace oomless::watch {
namespace {

using namespace std::chrono_literals;
using net::Io;
using net::Task;

constexpr Duration client_timeout = 10s;
constexpr std::size_t max_clients = 64;

/// llama-server answers only between two batches.
constexpr Duration engine_timeout = 30s;

struct State {
  const Options& options;
  Monitor monitor;
  std::optional<EngineFigures> engine;
  std::string advice;
  std::size_t clients = 0;

  [[nodiscard]] Snapshot snapshot() const {
    Snapshot seen = monitor.snapshot();
    if (engine) seen.engines.push_back(*engine);
    if (!advice.empty()) seen.absent["running"] = seen.absent["waiting"] = advice;
    return seen;
  }
};

/// None of these routes makes an engine generate, load a model, or keep one loaded.
Task<> poll_engine(State& state, net::Loop& loop) {
  constexpr std::array<std::string_view, 4> routes{"/metrics", "/slots", "/api/version",
                                                   "/v1/models"};
  net::Waiter waiter(loop);
  net::Upstream upstream(*state.options.upstream, state.options.key);
  bool may_sleep = true;
  for (std::size_t route = 0; true;) {
    const std::string_view target = routes.at(route);
    const bool has_figures = is_one_of(target, {"/metrics", "/slots"});
    // Asking for figures would wake a llama-server that has gone to sleep.
    if (has_figures && may_sleep) {
      const auto props =
          co_await upstream.call(waiter, "/props", "", Clock::now() + engine_timeout);
      may_sleep = !props || props->status != 404;
      if (props && json::member(trim(props->body), "is_sleeping") == "true") {
        state.engine = {upstream.url().to_string(), true, {.running = 0, .waiting = 0}};
        co_await waiter.pause(engine_interval);
        continue;
      }
    }
    const auto reply = co_await upstream.call(waiter, target, "", Clock::now() + engine_timeout);
    const int status = reply ? reply->status : 0;
    EngineFigures seen{upstream.url().to_string(), status == 200 || status == 401};
    if (status == 200)
      seen.activity =
          target == "/slots" ? engine::read_slots(reply->body) : engine::read_metrics(reply->body);
    if (route == 0) state.advice.clear();
    if (status == 401) state.advice = "the engine wants a key: give --upstream-key";
    const bool will_do =
        seen.activity.running || (status == 200 && !has_figures) || route + 1 == routes.size();
    if (status != 0 && status != 503 && !will_do) {
      ++route;
      continue;
    }
    if (state.engine && state.engine->is_up != seen.is_up)
      state.options.tell(seen.is_up ? "the engine answers again" : "the engine does not answer");
    if (!seen.is_up) route = 0;  // It may come back with other flags.
    state.engine = seen;
    co_await waiter.pause(engine_interval);
  }
}

Task<> keep_sampling(State& state, net::Loop& loop) {
  net::Waiter waiter(loop);
  for (Instant next_view; true;) {
    const Instant now = Clock::now();
    for (const std::string& warning : state.monitor.sample(now)) state.options.tell(warning);
    if (state.options.show && now >= next_view) {
      next_view = now + 1s;
      if (!state.options.show(state.snapshot())) loop.stop();
    }
    co_await waiter.pause(sample_interval);
  }
}

Task<> answer(State& state, net::Loop& loop, net::Socket socket) {
  net::Waiter waiter(loop);
  net::Connection client(std::move(socket), waiter);
  ++state.clients;
  const Io<net::Head> head =
      co_await client.read_head(net::MessageKind::request, Clock::now() + client_timeout);
  if (head) {
    const bool is_page = head->path() == "/" || head->path() == "/status";
    const bool is_known = is_page || head->path() == "/metrics" || head->path() == "/livez";
    std::string body = is_known ? "ok\n" : "There is /metrics, and /status.\n";
    if (is_page) body = to_page(state.snapshot());
    if (head->path() == "/metrics") body = to_metrics(state.snapshot());
    const std::string start =
        net::format_response(is_known ? 200 : 404,
                             {{"Content-Type", is_page ? "text/html; charset=utf-8" : metrics_type},
                              {"Content-Length", std::to_string(body.size())},
                              {"Connection", "close"}});
    if (head->method == "HEAD") body.clear();
    co_await client.write(start, body, client_timeout);
    co_await client.close_and_wait(Clock::now() + 1s);
  }
  --state.clients;
}

Task<> accept_clients(State& state, net::Loop& loop, net::Listener listener) {
  net::Waiter waiter(loop);
  while (true) {
    while (state.clients >= max_clients) co_await waiter.pause(sample_interval);
    Io<net::Socket> socket = co_await listener.accept(waiter);
    if (socket) loop.spawn(answer(state, loop, std::move(*socket)));
    co_await waiter.yield();
  }
}

}  // namespace

Result<> run(const Options& options) {
  State state{options};
  net::Loop loop;
  if (options.subject) state.monitor.follow(*options.subject);
  if (options.upstream) loop.spawn(poll_engine(state, loop));
  loop.spawn(keep_sampling(state, loop));
  if (options.listen) {
    std::signal(SIGPIPE, SIG_IGN);
    net::Listener listener = TRY(net::Listener::open(loop, *options.listen));
    options.tell(
        fmt::format("serving /metrics and /status on http://{}", listener.address().to_string()));
    loop.spawn(accept_clients(state, loop, std::move(listener)));
  }
  loop.on_signals({SIGINT, SIGTERM}, [&](int /*signal*/) { loop.stop(); });
  loop.run();
  return {};
}

}  // namespace oomless::watch
