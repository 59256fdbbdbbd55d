#include "gateway/gateway.h"

#include <algorithm>
#include <random>

namespace oomless::gateway {

Gateway::Gateway(Options given)
    : options(std::move(given)),
      holdings(options.limits),
      engine_pid(options.engine_pid),
      id_prefix(fmt::format("{:08x}-", std::random_device()())) {
  for (const net::Url& url : options.upstreams) backends.emplace_back(options, url);
}

bool Gateway::is_ready() const {
  return std::ranges::any_of(
      backends, [](const Backend& backend) { return backend.scheduler.accepts_requests(); });
}

Refused Gateway::not_ready() const {
  return gateway::not_ready(draining ? "it is shutting down" : backends.front().state);
}

std::chrono::seconds Gateway::retry_after() const {
  std::chrono::seconds soonest = std::chrono::seconds::max();
  for (const Backend& backend : backends) {
    if (backend.scheduler.is_open() || !is_ready())
      soonest = std::min(soonest, backend.scheduler.retry_after());
  }
  return soonest;
}

Backend* Gateway::choose(std::string_view opening, std::span<Backend* const> tried) {
  Backend* best = nullptr;
  double least = 0;
  for (Backend& backend : backends) {
    if (!backend.scheduler.accepts_requests() || std::ranges::count(tried, &backend) > 0) continue;
    if (backends.size() == 1) return &backend;
    const admission::Ledger& ledger = backend.scheduler.ledger();
    const Tokens tokens = ledger.reserved().cells + backend.scheduler.waiting_tokens();
    // Visitors count too, since those that are being priced are in neither sum yet.
    double load = std::max(backend.share_of_pool(tokens),
                           static_cast<double>(backend.visitors.size()) / ledger.capacity().slots);
    constexpr double worth_of_a_cached_prompt = 0.25;
    if (backend.scheduler.waiting() == 0 && backend.has_seen(opening, false))
      load -= worth_of_a_cached_prompt;
    // It looks idle, since it fails at once.
    constexpr double cost_of_failing = 1000;
    if (backend.is_failing()) load += cost_of_failing;
    if (best != nullptr && load >= least) continue;
    best = &backend;
    least = load;
  }
  return best;
}

watch::Snapshot Gateway::snapshot() const {
  watch::Snapshot seen = monitor.snapshot();
  for (const Backend& backend : backends) {
    const admission::Ledger& ledger = backend.scheduler.ledger();
    engine::Activity activity = backend.scheduler.is_open() ? backend.activity : engine::Activity();
    if (backend.scheduler.is_open()) {
      activity.running = activity.running.value_or(ledger.running());
      activity.waiting =
          activity.waiting.value_or(0) + static_cast<double>(backend.scheduler.waiting());
      activity.kv_share =
          activity.kv_share.value_or(backend.share_of_pool(ledger.reserved().cells));
    }
    // A wrapped engine's port changes with each start.
    const std::string name =
        options.command.empty() ? backend.upstream.url().to_string() : "wrapped";
    seen.engines.push_back({name, backend.scheduler.is_open(), activity});
  }
  return seen;
}

}  // namespace oomless::gateway
