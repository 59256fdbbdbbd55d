#include "watch/engine_poller.h"

namespace oomless::watch {
namespace {

/// An engine may answer only between two batches.
constexpr Duration engine_timeout = std::chrono::seconds(30);

}  // namespace

net::Task<bool> EnginePoller::is_asleep(net::Waiter& waiter) {
  for (auto check = sleep_checks_.begin(); check != sleep_checks_.end();) {
    const auto reply =
        co_await upstream_.call(waiter, check->route, "", Clock::now() + engine_timeout);
    if (reply && check->is_asleep(reply->body)) co_return true;
    check = reply && reply->status == 404 ? sleep_checks_.erase(check) : std::next(check);
  }
  co_return false;
}

net::Task<EnginePoller::Reading> EnginePoller::poll(net::Waiter& waiter) {
  for (;; ++source_) {
    const engine::ActivitySource& source = sources_.at(source_);
    const bool has_figures = source.read != nullptr;
    Reading reading{{upstream_.url().to_string(), true}};
    // Asking for figures would wake an engine that has gone to sleep.
    if (has_figures) reading.is_asleep = co_await is_asleep(waiter);
    EngineFigures& figures = reading.figures;
    if (reading.is_asleep) {
      figures.activity = {.running = 0, .waiting = 0};
      co_return reading;
    }
    const auto reply =
        co_await upstream_.call(waiter, source.route, "", Clock::now() + engine_timeout);
    const int status = reply ? reply->status : 0;
    figures.is_up = status == 200 || status == 401;
    if (status == 200 && has_figures) figures.activity = source.read(reply->body);
    wants_key_ = status == 401 || (wants_key_ && source_ > 0);
    const bool will_do = figures.activity.running || (status == 200 && !has_figures) ||
                         source_ + 1 == sources_.size();
    if (status != 0 && status != 503 && !will_do) continue;
    if (!figures.is_up) source_ = 0;  // It may come back with other flags.
    co_return reading;
  }
}

}  // namespace oomless::watch
