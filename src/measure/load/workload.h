#pragma once

// The load that a user asks for with files and rates, in place of a search.

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "measure/options.h"

namespace oomless::measure {

struct Workload {
  std::optional<std::string> trace_file;
  std::optional<double> speed;  ///< Of the trace's replay.
  std::optional<double> rate;   ///< Requests a second, with the sizes of the trace or of the grid.
  std::optional<std::string> quality_file;
  std::uint64_t seed = 0;  ///< The same seed gives the same schedule, so two runs can be compared.
};

/// Reads the files, and fills in the schedule and the questions of `options`. `notify` is told if
/// only the start of a trace is read.
[[nodiscard]] Result<> load_workload(const Workload& workload, Options& options,
                                     const std::function<void(std::string_view)>& notify);

}  // namespace oomless::measure
