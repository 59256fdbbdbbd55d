#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace oomless::engine {

/// What an engine says that it is doing, under one set of names. What it does not say is absent.
struct Activity {
  std::optional<double> running;
  std::optional<double> waiting;
  std::optional<double> kv_share;  ///< Of the pool, from 0 to 1.

  // Since it started.
  std::optional<double> preemptions;
  std::optional<double> progress;  ///< It rises whenever the engine works: tokens, or batches.
  std::optional<double> admitted;
  std::optional<double> queue_seconds;  ///< Of all that were admitted.
};

/// An engine's Prometheus series for each figure. Where releases differ, spaces separate the names.
struct MetricNames {
  std::string_view running;
  std::string_view waiting;
  std::string_view kv_share;
  std::string_view preemptions;
  std::string_view generated;  ///< Tokens, or batches.
  std::string_view prompt_tokens;
  std::string_view queue_count;
  std::string_view queue_seconds;
};

/// A route that can be polled without making an engine generate, load a model or keep one loaded.
struct ActivitySource {
  std::string_view route;
  Activity (*read)(std::string_view reply) = nullptr;  ///< Null where it only shows that it is up.
};

/// A route that tells whether an engine sleeps, and does not wake it.
struct SleepCheck {
  std::string_view route;
  bool (*is_asleep)(std::string_view reply) = nullptr;
};

/// From the `/metrics` of any engine, or of a gateway, whose figures come first.
[[nodiscard]] Activity read_metrics(std::string_view metrics);

/// What to try on a server that has not been identified, the most informative first.
[[nodiscard]] std::vector<ActivitySource> all_activity_sources();
[[nodiscard]] std::vector<SleepCheck> all_sleep_checks();

}  // namespace oomless::engine
