#pragma once

#include <string>
#include <vector>

#include "engine/engines.h"

namespace oomless::plan {

/// The flags to add to a llama-server command so that what it saves in host RAM stays within the
/// machine's: the largest `--cache-ram` that fits, and if that is not enough, `--ctx-checkpoints`.
/// Only those that the command leaves unset, and none where it fits as it is. Where no value is
/// enough, they are zero.
[[nodiscard]] std::vector<std::vector<std::string>> bound_saved_state(
    const engine::Command& command, const engine::Machine& machine, engine::Library& library);

}  // namespace oomless::plan
