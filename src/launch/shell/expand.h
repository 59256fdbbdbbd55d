#pragma once

#include <vector>

#include "launch/shell/script.h"

namespace oomless::launch::shell {

/// `command` itself, or if it runs a script, that script's commands. The script follows `sh -c`, or
/// is one of `files`.
[[nodiscard]] Result<std::vector<SimpleCommand>> commands_started_by(SimpleCommand command,
                                                                     const TextMap& files);

}  // namespace oomless::launch::shell
