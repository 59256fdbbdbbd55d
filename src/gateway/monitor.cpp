#include "gateway/monitor.h"

#include "base/quantity.h"
#include "gateway/log.h"
#include "platform/host/memory.h"

namespace oomless::gateway {
namespace {

using namespace std::chrono_literals;
using engine::Kind;
using net::Task;

constexpr Duration memory_interval = 250ms;
constexpr double memory_share_to_hold = 0.95;
constexpr double memory_share_to_resume = 0.90;

}  // namespace

Task<> monitor_memory(Gateway& gateway, net::Loop& loop) {
  net::Waiter waiter(loop);
  const Options& options = gateway.options;
  const Result<host::Memory> memory = options.engine_pid && !options.host_memory
                                          ? host::read_memory_of(*options.engine_pid)
                                          : host::read_memory();
  if (!memory || (options.command.empty() && !options.engine_pid)) co_return;
  const Bytes limit = options.host_memory.value_or(memory->capacity);
  while (!gateway.stopping) {
    co_await waiter.pause(memory_interval);
    const Result<Bytes> used = options.host_memory
                                   ? host::read_process_memory(gateway.engine_pid.value_or(0))
                                         .map(&host::ProcessMemory::held)
                                   : host::read_memory_in_use(*memory);
    gateway.memory_in_use = used ? std::optional(*used) : std::nullopt;
    gateway.recorder.note_sample(gateway.memory_in_use, gateway.backends.front().scheduler);
    const bool is_short =
        gateway.memory_in_use >
        scaled(limit, gateway.memory_is_short ? memory_share_to_resume : memory_share_to_hold);
    if (std::exchange(gateway.memory_is_short, is_short) == is_short) continue;
    for (Backend& backend : gateway.backends) backend.scheduler.hold(is_short, Clock::now());
    if (is_short) {
      log_warning(fmt::format("admitting nothing new: {} of {} of host RAM is in use",
                              format_size(*used), format_size(limit)));
    } else {
      log_info("admitting again: host RAM has been given back");
    }
  }
}

Task<> keep_watch(Gateway& gateway, net::Loop& loop) {
  net::Waiter waiter(loop);
  for (std::optional<int> followed; true;) {
    co_await waiter.pause(watch::sample_interval);
    if (std::exchange(followed, gateway.engine_pid) != gateway.engine_pid)
      gateway.monitor.follow({gateway.engine_pid});
    for (const std::string& warning : gateway.monitor.sample(Clock::now())) {
      if (gateway.is_ready()) log_warning(warning);  // A model that loads is meant to grow.
    }
  }
}

Task<> poll_engine(Backend& backend, net::Loop& loop) {
  net::Waiter waiter(loop);
  while (true) {
    co_await waiter.pause(watch::engine_interval);
    // llama-server's own figures say less than the ledger, and wait for its batch.
    if (!backend.has_metrics || backend.kind == Kind::llama_cpp) continue;
    const auto reply = co_await backend.upstream.call(waiter, "/metrics", "",
                                                      Clock::now() + watch::engine_interval);
    backend.activity = engine::read_metrics(reply ? reply->body : "");
  }
}

}  // namespace oomless::gateway
