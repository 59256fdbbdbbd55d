#pragma once

#include <optional>

#include "cli/machine.h"
#include "serve/options.h"

namespace oomless::cli {

/// Plans a command that `serve` is about to wrap, and logs the outcome. Returns the command to run,
/// with what it saves in host RAM bounded, or nothing where it must not be started.
[[nodiscard]] Result<std::optional<engine::Command>> preflight(
    engine::Command command, const MachineOptions& machine_options, const serve::Limits& limits,
    bool force);

}  // namespace oomless::cli
