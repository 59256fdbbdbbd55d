#include "diagnose/input/memory_history.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <nlohmann/json.hpp>

#include "base/quantity.h"
#include "base/text.h"

namespace oomless::diagnose {
namespace {

constexpr std::size_t segments = 5;
constexpr std::size_t fewest_points = 2 * segments;

/// A rise that is over sooner than this is one burst.
constexpr double shortest_growth_seconds = 120;

/// As shares of the peak.
constexpr double least_step = 0.01;
constexpr double least_rise = 0.10;

}  // namespace

std::string_view name_of(MemoryHistory::Shape shape) {
  constexpr std::array<std::string_view, 3> names{"growth", "spike", "level"};
  return names.at(static_cast<std::size_t>(shape));
}

std::string MemoryHistory::words() const {
  const std::string span = seconds < 120    ? fmt::format("{:.0f} s", seconds)
                           : seconds < 7200 ? fmt::format("{:.0f} minutes", seconds / 60)
                                            : fmt::format("{:.1f} hours", seconds / 3600);
  if (shape == Shape::level)
    return fmt::format("Host memory was level at about {} for {}.", format_size(peak), span);
  return fmt::format(fmt::runtime(shape == Shape::growth
                                      ? "Host memory grew steadily from {0} to {1} over {2}."
                                      : "Host memory leapt from {0} to {1}, at the end of {2}."),
                     format_size(base), format_size(peak), span);
}

std::optional<MemoryHistory> classify_history(std::span<const MemorySample> points) {
  if (points.empty()) return std::nullopt;
  // It ends with the last sample near the peak, and starts after the last restart before that.
  const Bytes peak = std::ranges::max(points, {}, &MemorySample::used).used;
  while (points.back().used < scaled(peak, 1 - least_step))
    points = points.first(points.size() - 1);
  for (std::size_t i = points.size() - 1; i > 0; --i) {
    if (points[i].used >= scaled(points[i - 1].used, 0.3)) continue;
    points = points.subspan(i);
    break;
  }
  const double span = points.back().seconds - points.front().seconds;
  if (points.size() < fewest_points || span <= 0) return std::nullopt;

  // The lowest sample of each part ignores what requests hold only for a while. The first part
  // has the loading in it, and is left out.
  std::vector<Bytes> floors(segments, Bytes::max());
  for (const MemorySample& sample : points) {
    const auto part =
        static_cast<std::size_t>((sample.seconds - points.front().seconds) / span * segments);
    Bytes& floor = floors[std::min(part, segments - 1)];
    floor = std::min(floor, sample.used);
  }
  floors.erase(floors.begin());
  std::erase(floors, Bytes::max());
  MemoryHistory history{
      .base = floors.front(), .peak = peak, .seconds = span * (segments - 1) / segments};
  std::size_t rises = 0;
  for (std::size_t i = 1; i < floors.size(); ++i)
    rises += floors[i] > floors[i - 1] + scaled(peak, least_step) ? 1 : 0;
  if (rises >= 2 && floors.back() - history.base >= scaled(peak, least_rise)) {
    history.shape =
        span < shortest_growth_seconds ? MemoryHistory::Shape::spike : MemoryHistory::Shape::growth;
  } else if (peak - floors.back() >= scaled(peak, least_rise)) {
    history.shape = MemoryHistory::Shape::spike;
    history.base = floors.back();
  }
  return history;
}

Result<std::vector<MemorySample>> read_prometheus(const std::string& answer) try {
  const auto json = nlohmann::json::parse(answer);
  if (json.at("status") != "success")
    return fail("it refuses the query: {}", in_quotes(json.value("error", "")));
  std::vector<MemorySample> highest;
  Bytes peak;
  for (const auto& series : json.at("data").at("result")) {
    std::vector<MemorySample> points;
    for (const auto& point : series.at("values")) {
      const auto value = parse_number<double>(point.at(1).get<std::string>());
      if (value >= 0.0 && std::isfinite(*value))
        points.push_back({point.at(0).get<double>(), scaled(Bytes{1}, *value)});
    }
    if (points.empty() || std::ranges::max(points, {}, &MemorySample::used).used < peak) continue;
    peak = std::ranges::max(points, {}, &MemorySample::used).used;
    highest = std::move(points);
  }
  std::ranges::stable_sort(highest, {}, &MemorySample::seconds);
  return highest;
} catch (const nlohmann::json::exception&) {
  return fail("its answer is not that of Prometheus to a range query");
}

}  // namespace oomless::diagnose
