#pragma once

#include <string_view>
#include <vector>

#include "base/error.h"
#include "measure/load/request.h"

namespace oomless::measure {

inline constexpr std::size_t max_trace = 200'000;

/// It also limits a profile. The block ids of the longest prompt take a quarter of it.
inline constexpr Bytes max_trace_line = mebibytes(1);

/// The first requests of an Azure or BurstGPT table or of Mooncake's JSON lines; or as many drawn
/// from a workload profile, at its rate, as it describes. Errors name the line.
[[nodiscard]] Result<std::vector<Request>> read_trace(std::string_view text, std::uint64_t seed);

/// Gives `requests` the times of a Poisson process.
void schedule(std::vector<Request>& requests, double rate, std::uint64_t seed);

}  // namespace oomless::measure
