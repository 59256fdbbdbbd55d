#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/units.h"

namespace oomless::diagnose {

struct MemorySample {
  double seconds = 0;
  Bytes used;
};

/// How host memory came to its peak.
struct MemoryHistory {
  enum class Shape { growth, spike, level };

  Shape shape = Shape::level;
  Bytes base;  ///< Once the engine had loaded.
  Bytes peak;
  double seconds = 0;  ///< From the base to the peak.

  [[nodiscard]] std::string words() const;
};

[[nodiscard]] std::string_view name_of(MemoryHistory::Shape shape);

/// `points` are in order. Nothing where they are too few to tell.
[[nodiscard]] std::optional<MemoryHistory> classify_history(std::span<const MemorySample> points);

/// The series with the highest peak, in Prometheus's answer to a range query.
[[nodiscard]] Result<std::vector<MemorySample>> read_prometheus(const std::string& answer);

}  // namespace oomless::diagnose
