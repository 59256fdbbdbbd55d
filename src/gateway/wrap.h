#pragma once

#include "base/error.h"
#include "engine/frontage.h"
#include "gateway/options.h"

namespace oomless::gateway {

/// Has the gateway take over the address, keys, TLS and prefix of `command`, as far as `options`
/// has none of its own, and moves the engine to a private port. It logs the command that will run.
[[nodiscard]] Result<Options> wrap(const engine::Command& command, const engine::Frontage& frontage,
                                   Options options);

}  // namespace oomless::gateway
