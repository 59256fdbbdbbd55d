#include "gateway/supervisor/gpu_pressure.h"

#include <algorithm>

namespace oomless::gateway {
namespace {

/// Nearly full is less than both of these free.
constexpr double low_share = 0.05;
constexpr Bytes low_room = gibibytes(1);

/// Less is an allocator's ordinary step.
constexpr Bytes least_growth = mebibytes(64);

}  // namespace

void GpuPressure::settle(Bytes used, Instant now) {
  normal_ = highest_ = used;
  grew_at_ = now;
}

bool GpuPressure::update(Bytes used, Bytes total, Instant now) {
  if (normal_ == Bytes::max()) settle(used, now);
  if (used >= highest_ + least_growth) {
    highest_ = used;
    grew_at_ = now;
  }
  if (now - grew_at_ >= settling_time) settle(used, now);
  const Bytes room = total - used;
  return room < std::min(scaled(total, low_share), low_room) &&
         used - normal_ >= std::max(room, least_growth);
}

}  // namespace oomless::gateway
