#include "gateway/own_routes.h"

#include <algorithm>

#include "base/text.h"
#include "gateway/keys.h"
#include "watch/metrics.h"
#include "watch/views.h"

namespace oomless::gateway {
namespace {

constexpr Duration engine_metrics_timeout = std::chrono::seconds(5);

net::Task<> serve_metrics(Gateway& gateway, Exchange& exchange) {
  std::string engine_metrics;
  // Those of several engines would have the same names and labels.
  Backend& backend = gateway.backends.front();
  if (gateway.backends.size() == 1 && backend.has_metrics &&
      has_valid_key(gateway.options.keys, exchange.head())) {
    auto reply = co_await backend.upstream.call(exchange.waiter(), "/metrics", "",
                                                Clock::now() + engine_metrics_timeout);
    if (reply && reply->status == 200) engine_metrics = std::move(reply->body);
  }
  exchange.reply_locally(
      200, watch::metrics_type,
      gateway.metrics.render(gateway) + watch::to_metrics(gateway.snapshot()) + engine_metrics);
}

std::string capacity_json(const Gateway& gateway) {
  std::vector<std::string> engines;
  Tokens pool;
  Tokens window;
  std::uint64_t slots = 0;
  for (const Backend& backend : gateway.backends) {
    const admission::Scheduler& scheduler = backend.scheduler;
    const Terms& terms = backend.terms;
    if (!scheduler.is_open()) {
      engines.emplace_back(R"({"ready":false})");
      continue;
    }
    pool += terms.capacity.pool;
    slots += terms.capacity.slots;
    window = std::max(window, terms.window);
    engines.push_back(fmt::format(
        R"({{"ready":true,"engine":"{}","kv_tokens":{},"max_context":{},"max_sequences":{},"reserves_in_full":{},"reserved_tokens":{},"running":{},"paused":{},"waiting":{}}})",
        engine::name_of(backend.kind), terms.capacity.pool.value, terms.window.value,
        terms.capacity.slots, terms.growth == admission::Growth::none,
        scheduler.ledger().reserved().cells.value, scheduler.ledger().running(), scheduler.paused(),
        scheduler.waiting()));
  }
  const auto known = [](std::uint64_t count) {
    return count == 0 ? "null" : std::to_string(count);
  };
  const Limits& limits = gateway.options.limits;
  return fmt::format(
      R"({{"schema":"oomless.capacity/1","ready":{},"kv_tokens":{},"max_context":{},"max_sequences":{},"max_output":{},"max_body_bytes":{},"queue_size":{},"queue_timeout_s":{},"engines":[{}]}})",
      gateway.is_ready(), known(pool.value), known(window.value), known(slots),
      known(limits.max_output.value_or(Tokens{}).value), limits.max_body.value, limits.queue.size,
      to_seconds(limits.queue.timeout), join(engines, ","));
}

}  // namespace

bool is_probe(std::string_view method, std::string_view path) {
  return is_one_of(method, {"GET", "HEAD"}) &&
         is_one_of(path, {"/livez", "/readyz", "/health", "/v1/health", "/health_generate",
                          "/metrics", "/status"});
}

net::Task<> serve_probe(Gateway& gateway, Exchange& exchange, std::string_view path) {
  if (path == "/metrics") {
    co_await serve_metrics(gateway, exchange);
  } else if (path == "/status") {
    exchange.reply_locally(200, "text/html; charset=utf-8", watch::to_page(gateway.snapshot()));
  } else if (path == "/livez" || gateway.is_ready()) {
    exchange.reply_locally(200, "application/json", R"({"status":"ok"})");
  } else {
    exchange.refuse(gateway.not_ready().value(), gateway.retry_after());
  }
}

bool serve_report(const Gateway& gateway, Exchange& exchange, std::string_view path) {
  if (path == "/v1/capacity")
    exchange.reply_locally(200, "application/json", capacity_json(gateway));
  if (path == "/v1/workload")
    exchange.reply_locally(200, "application/json", gateway.traffic.profile());
  if (path == "/v1/workload/trace")
    exchange.reply_locally(200, "application/jsonl", gateway.traffic.trace());
  return exchange.has_begun();
}

}  // namespace oomless::gateway
