#pragma once

#include "base/units.h"

namespace oomless::gateway {

/// Tells a GPU that is running out of memory from one that is full on purpose.
///
/// Engines fill a GPU at start-up, and PyTorch never gives back what it has once needed. So a level
/// says nothing, and only growth that eats what was left counts. Samples and time are passed in.
class GpuPressure {
 public:
  /// Use that has not grown for this long is the GPU's normal level.
  static constexpr Duration settling_time = std::chrono::seconds(5);

  /// Takes `used` for normal, as while an engine loads.
  void settle(Bytes used, Instant now);

  /// Whether the GPU is nearly full, and has lost half the room that it has at its normal level.
  [[nodiscard]] bool update(Bytes used, Bytes total, Instant now);

 private:
  Bytes normal_ = Bytes::max();
  Bytes highest_;  ///< Since use was last normal.
  Instant grew_at_;
};

}  // namespace oomless::gateway
