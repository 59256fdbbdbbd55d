#include "serve/monitor.h"

#include "base/quantity.h"
#include "serve/log.h"

namespace oomless::serve {
namespace {

using namespace std::chrono_literals;
using engine::llama_cpp::Properties;

constexpr Duration ready_interval = 1s;
constexpr Duration waiting_interval = 100ms;
constexpr Duration probe_timeout = 5s;
constexpr unsigned timeouts_until_down = 2;

class Monitor {
 public:
  explicit Monitor(Gateway& gateway) : gateway_(gateway) {}

  [[nodiscard]] bool is_generic() const { return gateway_.options.engine == engine::Kind::generic; }

  void take(const net::Io<Upstream::Reply>& reply) {
    timeouts_ = !reply && reply.error() == net::Fault::timeout ? timeouts_ + 1 : 0;
    if (!reply) {
      if (timeouts_ == 0 || timeouts_ >= timeouts_until_down) close("the engine does not answer");
      return;
    }
    const auto properties =
        is_generic() ? std::nullopt : engine::llama_cpp::read_properties(reply->body);
    if (reply->status == 200 && (properties || is_generic())) return open(properties);
    if (reply->status >= 500) return close("the engine is loading its model");
    if (!was_ready_) give_up(reply->status);
    close("the engine refuses the gateway's probe");
  }

 private:
  void open(const std::optional<Properties>& properties) {
    const Options& options = gateway_.options;
    const Terms terms = make_terms(options.limits, options.behaviour, properties);
    if (gateway_.draining || (gateway_.scheduler.accepts_requests() && terms == gateway_.terms)) {
      return;
    }
    admission::Capacity capacity = terms.capacity;
    if (!gateway_.engine_is_new && properties) capacity.left_over = properties->window;
    gateway_.scheduler.open(capacity);
    gateway_.terms = terms;
    gateway_.engine_is_new = false;
    gateway_.engine_has_metrics = properties && properties->has_metrics;
    log_info(fmt::format("ready: a pool of {} tokens, {} in one request, {} sequences at once",
                         format_count(capacity.pool.value), format_count(terms.window.value),
                         capacity.slots));
    if (!was_ready_ && properties) comment_on_limits(*properties);
    was_ready_ = true;
  }

  void comment_on_limits(const Properties& properties) const {
    const Options& options = gateway_.options;
    const Limits& limits = options.limits;
    const Tokens pool = make_terms({}, options.behaviour, properties).capacity.pool;
    if (options.command.empty() && !limits.kv_tokens && properties.slots > 1) {
      log_info(fmt::format(
          "llama-server does not say whether its slots share a pool, so one pool is assumed; if "
          "each has its own (-np without -kvu), pass --kv-tokens {}",
          (properties.window * properties.slots).value));
    }
    if (!options.command.empty() && limits.kv_tokens > pool) {
      log_warning(fmt::format("--kv-tokens is more than the engine's pool of {}: it can overflow",
                              pool.value));
    }
    if (limits.max_context > properties.window) {
      log_warning(fmt::format("--max-context is more than the engine's window, so {} applies",
                              properties.window.value));
    }
    if (limits.max_sequences > properties.slots) {
      log_warning(fmt::format("--max-sequences is more than the engine's slots, so {} applies",
                              properties.slots));
    }
  }

  void close(std::string_view state) {
    const bool was_open = gateway_.scheduler.accepts_requests();
    gateway_.scheduler.close();
    gateway_.engine_has_metrics = false;
    if (gateway_.engine_is_new || (!was_open && state == gateway_.engine_state)) return;
    gateway_.engine_state = state;
    log_warning(fmt::format("not ready: {}", state));
  }

  /// For an answer that waiting will not change.
  void give_up(int status) {
    const std::string url = gateway_.options.upstream.to_string();
    if (status == 401 || status == 403) {
      gateway_.outcome =
          fail("{} wants a key that it accepts: give --api-key-file or --api-key", url);
    } else if (is_generic()) {
      gateway_.outcome =
          fail("{}/v1/models answers {}: is this an OpenAI-style server?", url, status);
    } else {
      gateway_.outcome = fail(
          "{}/props is not that of a llama-server with one model. For another server, use "
          "--engine generic --kv-tokens N",
          url);
    }
    gateway_.stopping = true;
  }

  Gateway& gateway_;
  unsigned timeouts_ = 0;
  bool was_ready_ = false;
};

}  // namespace

net::Task<> monitor_engine(Gateway& gateway, net::Loop& loop) {
  net::Waiter waiter(loop);
  Monitor monitor(gateway);
  // llama-server's /props answers during a long prefill, and does not disturb it as /slots does.
  const std::string_view target = monitor.is_generic() ? "/v1/models" : "/props";
  while (!gateway.stopping) {
    const auto reply =
        co_await gateway.upstream.call(waiter, target, "", Clock::now() + probe_timeout);
    if (gateway.stopping) break;
    monitor.take(reply);
    gateway.scheduler.advance(Clock::now());
    const bool is_ready = gateway.scheduler.accepts_requests();
    co_await waiter.pause(is_ready ? ready_interval : waiting_interval);
  }
}

}  // namespace oomless::serve
