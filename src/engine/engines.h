#pragma once

// The questions that can be put to any engine's command.

#include <optional>
#include <vector>

#include "engine/command.h"
#include "engine/footprint.h"
#include "engine/library.h"
#include "engine/machine.h"
#include "engine/remedy.h"

namespace oomless::engine {

/// What `command` will take. Fails for a bad command, or a file that cannot be read.
[[nodiscard]] Result<Footprint> estimate(const Command& command, const Machine& machine,
                                         Library& library);

/// `command` with the settings for `load`, which its estimate then has to hold.
[[nodiscard]] Command set_up_for(Command command, Load load);

/// Whether the engine needs GPUs, and takes a fixed share of each.
[[nodiscard]] constexpr bool reserves_gpus(Kind kind) {
  return kind == Kind::vllm || kind == Kind::sglang;
}

/// `command`, spreading its model over that many GPUs where it has to be told to.
[[nodiscard]] Command spread_over(Command command, std::size_t gpus);

/// What can be turned down in a command whose estimate is `footprint`, the cheapest first.
[[nodiscard]] std::vector<Remedy> remedies(const Command& command, const Footprint& footprint,
                                           const Machine& machine, Library& library);

/// A finding, unless the command's release is one whose rules are mirrored.
[[nodiscard]] Result<std::optional<Finding>> check_release(const Command& command);

}  // namespace oomless::engine
