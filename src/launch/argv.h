#pragma once

#include <span>
#include <string>

#include "launch/launch.h"

namespace oomless::launch {

/// The words after `--`. With `engine`, a program of any name is taken for that one. Its patch is
/// the changed command, ready to paste.
[[nodiscard]] Result<Launch> read_argv(std::span<const std::string> words, Environment environment,
                                       const engine::Engine* engine);

}  // namespace oomless::launch
