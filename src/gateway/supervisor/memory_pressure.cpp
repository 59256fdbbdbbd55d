#include "gateway/supervisor/memory_pressure.h"

#include <map>

#include "base/quantity.h"
#include "gateway/telemetry/log.h"
#include "platform/host/memory.h"
#include "platform/host/proportional_memory.h"

namespace oomless::gateway {
namespace {

constexpr Duration memory_interval = std::chrono::milliseconds(250);

using SharedPages = std::map<const Model*, host::ProportionalMemory>;

/// What the processes of all models hold. Empty if none of them can be read.
std::optional<Bytes> held_by_models(const MemoryBudget& budget, SharedPages& shared) {
  std::optional<Bytes> total;
  for (const Model& model : budget.models()) {
    if (const auto memory = host::read_process_memory(model.pid().value_or(0)))
      total = total.value_or(Bytes{}) + shared[&model].correct(*memory).held();
  }
  return total;
}

std::optional<Bytes> held_by_all(const host::Memory& memory) {
  const Result<Bytes> used = host::read_memory_in_use(memory);
  return used ? std::optional(*used) : std::nullopt;
}

}  // namespace

net::Task<> sample_memory(Gateway& gateway, net::Loop& loop) {
  net::Waiter waiter(loop);
  MemoryBudget& budget = gateway.budget;
  const std::optional<Bytes> given = gateway.options.host_memory;
  const ModelOptions& options = gateway.model().options();
  const Result<host::Memory> memory = options.engine_pid && !given
                                          ? host::read_memory_of(*options.engine_pid)
                                          : host::read_memory();
  if (!memory || (!options.is_wrapped() && !options.engine_pid)) co_return;
  budget.set_limit(given.value_or(memory->capacity));
  SharedPages shared;
  while (!gateway.stopping) {
    co_await waiter.pause(memory_interval);
    const std::optional<Bytes> used = given ? held_by_models(budget, shared) : held_by_all(*memory);
    for (Model& model : budget.models())
      model.recorder().note_sample(used, model.backends().front().scheduler);
    if (!budget.update(used, Clock::now())) continue;
    if (budget.is_short()) {
      log_warning(fmt::format("admitting nothing new: {} of {} of host RAM is in use",
                              format_size(*used), format_size(budget.limit())));
    } else {
      log_info("admitting again: host RAM has been given back");
    }
  }
}

}  // namespace oomless::gateway
