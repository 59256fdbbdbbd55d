#include "measure/search/statistics.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include <fmt/core.h>

namespace oomless::measure {
namespace {

using envelope::Cell;
using envelope::Status;

constexpr std::size_t most_groups = 50;

// Beyond these the generator's own delays are part of the times.
constexpr double busy_share = 0.7;
constexpr double tolerable_lag = 0.1;

/// By the nearest rank, so that it is a value that was seen.
std::optional<double> percentile(std::vector<double> values, double share) {
  if (values.empty()) return std::nullopt;
  const auto rank =
      values.begin() +
      static_cast<std::ptrdiff_t>(std::ceil(share * static_cast<double>(values.size()))) - 1;
  std::ranges::nth_element(values, rank);
  return *rank;
}

double mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// Whole waves together, or for one long schedule ten stretches of it.
std::vector<double> group_means(std::span<const double> values, std::size_t waves,
                                bool is_schedule) {
  const std::size_t groups = std::min({is_schedule ? 10 : waves, most_groups, values.size()});
  std::vector<double> means;
  for (std::size_t i = 0; i < groups; ++i) {
    const std::size_t first = i * values.size() / groups;
    means.push_back(mean(values.subspan(first, (i + 1) * values.size() / groups - first)));
  }
  return means;
}

}  // namespace

void summarize(std::span<const Wave> waves, const Slo& slo, Cell& cell) {
  std::vector<double> firsts;
  std::vector<double> ends;
  std::vector<double> rates;
  std::vector<double> queued;
  std::map<std::pair<RequestResult::Kind, std::string>, std::uint64_t> reasons;
  Tokens output;
  double busy = 0;
  for (const Wave& wave : waves) {
    cell.overlap = std::max(cell.overlap, wave.overlap);
    cell.held_tokens = std::max(cell.held_tokens, wave.held);
    cell.duration_s += wave.seconds;
    cell.generator_bound |= wave.worst_lag > tolerable_lag;
    busy += wave.busy_seconds;
    for (const RequestResult& one : wave.results) {
      if (one.kind == RequestResult::Kind::abandoned) continue;
      if (one.kind != RequestResult::Kind::completed) {
        ++(one.kind == RequestResult::Kind::failed ? cell.failed : cell.rejected);
        ++reasons[{one.kind, one.reason}];
        continue;
      }
      firsts.push_back(*one.first_token);
      ends.push_back(one.end);
      if (one.output > Tokens{1} && one.end > *one.first_token)
        rates.push_back(double(one.output.value - 1) / (one.end - *one.first_token));
      if (one.queued) queued.push_back(*one.queued);
      output += one.output;
    }
  }
  cell.generator_bound |= busy > busy_share * cell.duration_s && busy > tolerable_lag;
  cell.completed = cell.samples = ends.size();
  cell.ttft_p50_s = percentile(firsts, 0.5);
  cell.ttft_p95_s = percentile(firsts, 0.95);
  cell.latency_p50_s = percentile(ends, 0.5);
  cell.latency_p95_s = percentile(ends, 0.95);
  cell.token_rate_p50 = percentile(rates, 0.5);
  cell.token_rate_p5 = percentile(rates, 0.05);
  if (!queued.empty()) cell.queue_wait_mean_s = mean(queued);
  if (cell.completed > 0) {
    cell.throughput = static_cast<double>(output.value) / cell.duration_s;
    cell.output_tokens_mean = output / cell.completed;
    cell.wave_ttft_s = group_means(firsts, waves.size(), cell.is_scenario());
    cell.wave_latency_s = group_means(ends, waves.size(), cell.is_scenario());
  }

  if (!reasons.empty()) {
    const auto& [kind, reason] = std::ranges::max_element(reasons, {}, [](const auto& entry) {
                                   return std::pair(entry.first.first, entry.second);
                                 })->first;
    const bool has_failed = kind == RequestResult::Kind::failed;
    cell.status = has_failed ? Status::failed : Status::rejected;
    cell.reason = fmt::format(
        "requests {} with {}: {} of {}", has_failed ? "failed" : "were refused", reason,
        has_failed ? cell.failed : cell.rejected, cell.completed + cell.failed + cell.rejected);
  } else if (cell.completed > 0) {
    cell.reason = slo.shortfall(cell);
    cell.status = cell.reason.empty() ? Status::approved : Status::degraded;
  }
}

envelope::Soak classify_soak(std::span<const std::pair<std::uint64_t, Bytes>> samples) {
  constexpr std::size_t fewest_samples = 8;
  envelope::Soak soak{"unknown"};
  if (samples.empty()) return soak;
  soak.requests = samples.back().first;
  soak.first_bytes = samples.front().second;
  soak.last_bytes = samples.back().second;
  if (samples.size() < fewest_samples) return soak;
  // A cache that is full swings by an entry, so what counts is the highest sample so far.
  const std::size_t eighth = samples.size() / 8;
  const auto top = [&](std::size_t end) {
    return std::ranges::max(samples.first(end), {},
                            [](const auto& reader) { return reader.second; })
        .second;
  };
  const std::size_t half = samples.size() - 4 * eighth;
  const Bytes rise = top(samples.size()) - top(half);
  const Bytes late_rise = top(samples.size()) - top(samples.size() - 2 * eighth);
  const Bytes noise = std::max(mebibytes(4), top(samples.size()) / 200);
  soak.verdict = rise > noise && late_rise > rise / 4 ? "growth" : "plateau";
  soak.bytes_per_request = double(rise.value) / double(std::max<std::uint64_t>(
                                                    soak.requests - samples[half - 1].first, 1));
  return soak;
}

}  // namespace oomless::measure
