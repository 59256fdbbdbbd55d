#include "watch/watcher.h"

#include <csignal>
#include <filesystem>

#include "platform/net/connection.h"
#include "watch/engine_poller.h"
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

struct State {
  const Options& options;
  Monitor monitor;
  std::optional<EngineFigures> engine;
  bool wants_key = false;
  std::string tls_failure;
  std::size_t clients = 0;

  [[nodiscard]] Snapshot snapshot() const {
    Snapshot seen = monitor.snapshot();
    if (engine) seen.engines.push_back(*engine);
    if (wants_key)
      seen.absent["running"] = seen.absent["waiting"] =
          "the engine wants a key: give --upstream-key";
    if (!tls_failure.empty()) seen.absent["running"] = seen.absent["waiting"] = tls_failure;
    return seen;
  }
};

Task<> poll_engine(State& state, net::Loop& loop) {
  net::Waiter waiter(loop);
  EnginePoller poller(*state.options.upstream, state.options.key);
  while (true) {
    const EnginePoller::Reading reading = co_await poller.poll(waiter);
    const bool is_up = reading.figures.is_up;
    if (state.engine && state.engine->is_up != is_up && !reading.is_asleep)
      state.options.on_message(is_up ? "the engine answers again" : "the engine does not answer");
    state.engine = reading.figures;
    state.wants_key = poller.wants_key();
    if (std::exchange(state.tls_failure, poller.tls_failure()) != poller.tls_failure() &&
        !state.tls_failure.empty())
      state.options.on_message(reading.figures.name + ": " + state.tls_failure);
    co_await waiter.pause(engine_interval);
  }
}

Task<> keep_sampling(State& state, net::Loop& loop) {
  net::Waiter waiter(loop);
  for (Instant next_view; true;) {
    const Instant now = Clock::now();
    for (const std::string& warning : state.monitor.sample(now)) state.options.on_message(warning);
    if (state.options.on_snapshot && now >= next_view) {
      next_view = now + 1s;
      const bool waits = state.options.waits_for_engine && state.options.upstream && !state.engine;
      if (!waits && !state.options.on_snapshot(state.snapshot())) loop.stop();
    }
    co_await waiter.pause(sample_interval);
  }
}

Task<> serve_client(State& state, net::Loop& loop, net::Socket socket) {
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
    if (socket) loop.spawn(serve_client(state, loop, std::move(*socket)));
    co_await waiter.yield();
  }
}

}  // namespace

Result<std::string> find_cgroup(const std::string& path) {
  for (const char* mount : {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/memory/"}) {
    std::error_code error;
    const std::string folder = std::filesystem::weakly_canonical(mount + path, error);
    if (host::read_memory_at(folder)) return folder;
  }
  return tl::make_unexpected(host::read_memory_at(path).error());
}

Result<> run(const Options& options) {
  const Subject& subject = options.subject;
  if (subject.pid && !subject.cgroup.empty()) return fail("--pid contradicts --cgroup");
  if (subject.pid && !host::read_process_memory(*subject.pid))
    return fail("--pid: there is no process {}", *subject.pid);
  State state{options};
  net::Loop loop;
  if (subject.pid || !subject.cgroup.empty() || !options.upstream) state.monitor.follow(subject);
  // OpenSSL, unlike a plain socket, cannot be told to write without the signal.
  if (options.listen || (options.upstream && options.upstream->tls)) std::signal(SIGPIPE, SIG_IGN);
  if (options.upstream) loop.spawn(poll_engine(state, loop));
  loop.spawn(keep_sampling(state, loop));
  if (options.listen) {
    net::Listener listener = TRY(net::Listener::open(loop, *options.listen));
    options.on_message(
        fmt::format("serving /metrics and /status on http://{}", listener.address().to_string()));
    loop.spawn(accept_clients(state, loop, std::move(listener)));
  }
  loop.on_signals({SIGINT, SIGTERM}, [&](int /*signal*/) { loop.stop(); });
  loop.run();
  return {};
}

}  // namespace oomless::watch
