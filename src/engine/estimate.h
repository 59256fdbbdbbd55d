#pragma once

// The way in to an engine's memory rules, with the checks that hold for every engine.

#include <optional>
#include <vector>

#include "engine/command.h"
#include "engine/footprint.h"
#include "engine/machine.h"
#include "engine/remedy.h"
#include "model/library.h"

namespace oomless::engine {

/// What `command` will take, checked against its load. Fails for a bad command, or a file that
/// cannot be read.
[[nodiscard]] Result<Footprint> estimate(const Command& command, const Machine& machine,
                                         Library& library);

/// `command` with the settings for `load`, which its estimate then has to hold.
[[nodiscard]] Command set_up_for(Command command, Load load);

/// `command`, spreading its model over that many GPUs where it has to be told to.
[[nodiscard]] Command spread_over(Command command, std::size_t gpus);

/// A finding, unless the estimate follows the command's release. Fails if that is no release.
[[nodiscard]] Result<std::optional<Finding>> check_release(const Command& command);

}  // namespace oomless::engine
