#pragma once

#include <optional>
#include <string>
#include <vector>

#include "measure/envelope/envelope.h"

namespace oomless::compare {

inline constexpr double usual_tolerance = 0.2;

struct Interval {
  double low = 0;
  double high = 0;
};

/// One figure of both runs.
struct Change {
  enum class Unit { count, bytes, seconds };
  enum class Verdict { same, better, regression };

  std::string name;  ///< Scripts match on it.
  std::string load;  ///< Its cell, or empty for the whole run.
  Unit unit = Unit::count;
  double before = 0;
  double after = 0;
  std::optional<Interval> ratio;  ///< Of `after` to `before`, with 95% confidence.
  Verdict verdict = Verdict::same;
};

[[nodiscard]] std::string_view name_of(Change::Verdict verdict);

struct Comparison {
  std::vector<envelope::Difference> setup;
  std::vector<Change> changes;
  std::vector<std::string> regressions;  ///< In sentences.
  std::vector<std::string> warnings;
};

/// A change counts once it is surely larger than `tolerance`, a share. Up to `varied` differences
/// in the set-up are one experiment.
[[nodiscard]] Comparison compare(const envelope::Envelope& before, const envelope::Envelope& after,
                                 double tolerance, std::size_t varied = 1);

}  // namespace oomless::compare
