#pragma once

#include <deque>
#include <vector>

#include "base/units.h"

namespace oomless::admission {

/// The lengths of recent answers.
class OutputLengths {
 public:
  void learn(Tokens output);

  /// The further output of an answer that has `written` so much: the `share` quantile over the past
  /// answers that were at least as long.
  [[nodiscard]] Tokens remaining(Tokens written, double share) const;

  [[nodiscard]] bool has_learned() const;

 private:
  std::deque<Tokens> by_age_;
  std::vector<Tokens> by_size_;
};

/// A request's cells now, and the tokens that it is expected to add, one with each step.
struct Forecast {
  Tokens held;
  Tokens remaining;
};

/// The most cells that the requests will hold at once. It is less than the sum of their own peaks,
/// since the short ones have left by the time that the long ones reach theirs.
[[nodiscard]] Tokens peak_of(std::vector<Forecast> forecasts);

}  // namespace oomless::admission
