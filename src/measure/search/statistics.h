#pragma once

#include <span>

#include "measure/envelope/envelope.h"
#include "measure/load/request.h"
#include "measure/search/slo.h"

namespace oomless::measure {

/// Fills in a cell's counts, times and status.
void summarize(std::span<const Wave> waves, const Slo& slo, envelope::Cell& cell);

/// Tells growth from a plateau. A sample is the requests so far, and the unreclaimable memory then.
[[nodiscard]] envelope::Soak classify_soak(
    std::span<const std::pair<std::uint64_t, Bytes>> samples);

}  // namespace oomless::measure
