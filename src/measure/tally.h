#pragma once

#include <span>

#include "measure/envelope/envelope.h"
#include "measure/shot.h"
#include "measure/slo.h"

namespace oomless::measure {

/// Fills in a cell's counts, times and status.
void tally(std::span<const Wave> waves, const Slo& slo, envelope::Cell& cell);

/// From what could not be reclaimed after each wave, with the requests so far.
[[nodiscard]] envelope::Soak judge_soak(std::span<const std::pair<std::uint64_t, Bytes>> readings);

}  // namespace oomless::measure
