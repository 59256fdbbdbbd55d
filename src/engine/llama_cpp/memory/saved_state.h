#pragma once

#include "engine/bounds.h"

namespace oomless::engine::llama_cpp {

/// Keeps what llama-server saves in host RAM within the machine's: adds the largest `--cache-ram`
/// that fits, and if that is not enough, `--ctx-checkpoints`. Only flags that the command leaves
/// unset are added, and none where it fits as it is. Where no value is enough, they are zero.
[[nodiscard]] Result<BoundedCommand> bound_saved_state(Command command, const FitCheck& check);

}  // namespace oomless::engine::llama_cpp
