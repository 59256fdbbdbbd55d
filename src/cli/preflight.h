#pragma once

#include <optional>

#include "cli/machine_options.h"
#include "gateway/options.h"

namespace oomless::cli {

/// Plans a command that `serve` is about to wrap, logs the outcome, and adds to `options` what the
/// plan knows. Returns the command to run, with what it keeps in memory bounded, or nothing where
/// it must not be started.
[[nodiscard]] Result<std::optional<engine::Command>> preflight(
    engine::Command command, const MachineOptions& machine_options, bool force,
    gateway::Options& options);

}  // namespace oomless::cli
