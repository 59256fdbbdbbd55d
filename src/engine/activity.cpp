#include "engine/activity.h"

#include <cmath>
#include <map>

#include "base/json_text.h"
#include "base/text.h"

namespace oomless::engine {

Activity read_metrics(std::string_view metrics) {
  struct Series {
    double sum = 0;
    double most = 0;
  };
  std::map<std::string_view, Series> by_name;
  for (const std::string_view line : split(metrics, '\n')) {
    const std::size_t end = line.find_first_of("{ ");
    if (end == std::string_view::npos || line.starts_with('#')) continue;
    const std::string_view rest = trim(line.substr(line[end] == '{' ? line.rfind('}') + 1 : end));
    const std::optional<double> value = parse_number<double>(rest.substr(0, rest.find(' ')));
    if (!value || !std::isfinite(*value)) continue;
    Series& series = by_name[line.substr(0, end)];
    series = {series.sum + *value, std::max(series.most, *value)};
  }
  // There is a series for each data-parallel rank.
  const auto first_of = [&](std::string_view names,
                            double Series::*figure = &Series::sum) -> std::optional<double> {
    for (const std::string_view name : split(names, ' ')) {
      if (const auto found = by_name.find(name); found != by_name.end())
        return found->second.*figure;
    }
    return std::nullopt;
  };
  std::optional<double> progress = first_of(
      "vllm:generation_tokens_total sglang:generation_tokens_total llamacpp:n_decode_total");
  if (progress)
    *progress += first_of("vllm:prompt_tokens_total sglang:prompt_tokens_total").value_or(0);
  return {
      first_of("oomless_requests_running vllm:num_requests_running sglang:num_running_reqs "
               "llamacpp:requests_processing"),
      first_of("oomless_requests_waiting vllm:num_requests_waiting sglang:num_queue_reqs "
               "llamacpp:requests_deferred"),
      first_of("oomless_engine_kv_use_ratio vllm:kv_cache_usage_perc vllm:gpu_cache_usage_perc "
               "sglang:token_usage llamacpp:kv_cache_usage_ratio",
               &Series::most),
      first_of(
          "vllm:num_preemptions_total sglang:num_retracted_requests_total oomless_pauses_total"),
      progress,
      first_of("oomless_queue_wait_seconds_count vllm:request_queue_time_seconds_count "
               "sglang:queue_time_seconds_count"),
      first_of("oomless_queue_wait_seconds_sum vllm:request_queue_time_seconds_sum "
               "sglang:queue_time_seconds_sum"),
  };
}

Activity read_slots(std::string_view slots) {
  Activity activity;
  for (json::Items slot(json::is_array(trim(slots)) ? trim(slots) : ""); slot.next();)
    activity.running = activity.running.value_or(0) +
                       (json::member(slot.value(), "is_processing") == "true" ? 1 : 0);
  return activity;
}

}  // namespace oomless::engine
