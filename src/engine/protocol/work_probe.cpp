#include "engine/protocol/work_probe.h"

#include "engine/protocol/activity.h"

namespace oomless::engine {
namespace {

/// A prompt that is read in chunks moves no counter, but fills the pool.
std::optional<WorkReport> read_work_counters(std::string_view metrics) {
  const Activity activity = read_metrics(metrics);
  if (!activity.progress) return std::nullopt;
  return WorkReport{.counter = *activity.progress + activity.kv_share.value_or(0)};
}

}  // namespace

constexpr WorkProbe metrics_work_probe{"/metrics", read_work_counters};

}  // namespace oomless::engine
