#pragma once

#include "base/error.h"
#include "gateway/options.h"

namespace oomless::gateway {

/// Runs the gateway until it is told to stop and has drained. The outer error is for a gateway that
/// could not start, and the inner one for an engine that could not be served.
[[nodiscard]] Result<Result<>> run(Options options, ModelOptions model_options);

}  // namespace oomless::gateway
