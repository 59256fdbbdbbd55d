#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "engine/command.h"
#include "engine/machine.h"

namespace oomless::plan {

/// Whether a model of the engine's store would fit, if it were loaded with that context.
using LoadCheck = std::function<bool(const std::string& model, Tokens context)>;

/// Empty for an engine that has no store. The check reads the disk, and remembers an answer for as
/// long as the name stands for the same files. Its copies share those answers: use one thread.
[[nodiscard]] LoadCheck make_load_check(const engine::Command& command,
                                        const engine::Machine& machine, std::uint32_t slots);

}  // namespace oomless::plan
