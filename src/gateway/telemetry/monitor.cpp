#include "gateway/telemetry/monitor.h"

#include <utility>

#include "gateway/telemetry/log.h"

namespace oomless::gateway {
namespace {

engine::Activity activity_of(const Backend& backend) {
  if (!backend.scheduler.is_open()) return {};
  const admission::Ledger& ledger = backend.scheduler.ledger();
  engine::Activity activity = backend.activity;
  activity.running = activity.running.value_or(ledger.running());
  activity.waiting =
      activity.waiting.value_or(0) + static_cast<double>(backend.scheduler.waiting());
  activity.kv_share = activity.kv_share.value_or(backend.share_of_pool(ledger.reserved().cells));
  return activity;
}

}  // namespace

watch::Snapshot take_snapshot(const Gateway& gateway) {
  watch::Snapshot snapshot = gateway.monitor.snapshot();
  for (const Model& model : gateway.budget.models()) {
    for (const Backend& backend : model.backends()) {
      // A wrapped engine's port changes with each start.
      const std::string name =
          model.options().is_wrapped() ? model.name() : backend.upstream.url().to_string();
      snapshot.engines.push_back({name, backend.scheduler.is_open(), activity_of(backend)});
    }
  }
  return snapshot;
}

net::Task<> run_monitor(Gateway& gateway, net::Loop& loop) {
  net::Waiter waiter(loop);
  const Model& model = gateway.model();
  for (std::optional<int> followed; true;) {
    co_await waiter.pause(watch::sample_interval);
    if (std::exchange(followed, model.pid()) != model.pid()) gateway.monitor.follow({model.pid()});
    for (const std::string& warning : gateway.monitor.sample(Clock::now())) {
      if (model.is_ready()) log_warning(warning);  // A model that loads is meant to grow.
    }
  }
}

net::Task<> poll_engine_metrics(Backend& backend, net::Loop& loop) {
  net::Waiter waiter(loop);
  while (true) {
    co_await waiter.pause(watch::engine_interval);
    if (!backend.has_metrics || !backend.traits().has_cheap_metrics) continue;
    const auto reply = co_await backend.upstream.call(waiter, "/metrics", "",
                                                      Clock::now() + watch::engine_interval);
    backend.activity = engine::read_metrics(reply && reply->status == 200 ? reply->body : "");
  }
}

}  // namespace oomless::gateway
