#pragma once

#include <optional>

#include "base/units.h"

namespace oomless::host {

/// What a process and its descendants have used, those that have ended included.
[[nodiscard]] std::optional<Duration> read_cpu_time(int pid);

}  // namespace oomless::host
