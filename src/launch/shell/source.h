#pragma once

#include "launch/source.h"

namespace oomless::launch::shell {

/// A shell script as a launch of its own. Its patch is the script with only the changed words
/// rewritten. `plan -f` does not list this form; it reads scripts inside containers.
[[nodiscard]] const LaunchSource& source();

}  // namespace oomless::launch::shell
