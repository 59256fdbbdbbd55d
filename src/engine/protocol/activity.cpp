#include "engine/protocol/activity.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "engine/protocol.h"
#include "engine/registry.h"

namespace oomless::engine {
namespace {

/// The samples of one metric. An engine has a series for each data-parallel rank.
struct MetricSamples {
  double sum = 0;
  double most = 0;
};

class Exposition {
 public:
  explicit Exposition(std::string_view text) {
    for (const std::string_view line : split(text, '\n')) {
      const std::size_t end = line.find_first_of("{ ");
      if (end == std::string_view::npos || line.starts_with('#')) continue;
      const std::string_view rest = trim(line.substr(line[end] == '{' ? line.rfind('}') + 1 : end));
      const std::optional<double> value = parse_number<double>(rest.substr(0, rest.find(' ')));
      if (end == 0 || !value || !std::isfinite(*value)) continue;
      MetricSamples& samples = by_name_[line.substr(0, end)];
      samples = {samples.sum + *value, std::max(samples.most, *value)};
    }
  }

  /// Of the first of `names` that is there.
  [[nodiscard]] std::optional<double> find(
      std::string_view names, double MetricSamples::*figure = &MetricSamples::sum) const {
    for (const std::string_view name : split(names, ' ')) {
      if (const auto found = by_name_.find(name); found != by_name_.end())
        return found->second.*figure;
    }
    return std::nullopt;
  }

  /// The gateway's metric, or else that of the first engine that has one.
  [[nodiscard]] std::optional<double> find(
      std::string_view gateway_name, std::string_view MetricNames::*metric,
      double MetricSamples::*figure = &MetricSamples::sum) const {
    std::optional<double> value = find(gateway_name, figure);
    for (const Engine* engine : all_engines()) {
      if (!value) value = find(engine->protocol().metric_names().*metric, figure);
    }
    return value;
  }

 private:
  std::map<std::string_view, MetricSamples> by_name_;
};

}  // namespace

Activity read_metrics(std::string_view metrics) {
  const Exposition all(metrics);
  Activity activity{
      .running = all.find("oomless_requests_running", &MetricNames::running),
      .waiting = all.find("oomless_requests_waiting", &MetricNames::waiting),
      .kv_share =
          all.find("oomless_engine_kv_use_ratio", &MetricNames::kv_share, &MetricSamples::most),
      .preemptions = all.find("", &MetricNames::preemptions),
      .progress = all.find("", &MetricNames::generated),
      .admitted = all.find("oomless_queue_wait_seconds_count", &MetricNames::queue_count),
      .queue_seconds = all.find("oomless_queue_wait_seconds_sum", &MetricNames::queue_seconds)};
  if (!activity.preemptions) activity.preemptions = all.find("oomless_pauses_total");
  if (activity.progress)
    *activity.progress += all.find("", &MetricNames::prompt_tokens).value_or(0);
  return activity;
}

std::vector<ActivitySource> all_activity_sources() {
  std::vector<ActivitySource> sources{{"/metrics", read_metrics}};
  for (const Engine* engine : all_engines()) {
    if (const auto source = engine->protocol().activity_source()) sources.push_back(*source);
  }
  sources.push_back({generic_engine().protocol().traits().probe_route});
  std::stable_partition(sources.begin(), sources.end(),
                        [](const ActivitySource& one) { return one.read != nullptr; });
  return sources;
}

std::vector<SleepCheck> all_sleep_checks() {
  std::vector<SleepCheck> checks;
  for (const Engine* engine : all_engines()) {
    if (const auto check = engine->protocol().sleep_check()) checks.push_back(*check);
  }
  return checks;
}

}  // namespace oomless::engine
