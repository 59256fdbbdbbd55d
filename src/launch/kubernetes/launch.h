#pragma once

#include <string>
#include <vector>

#include "launch/kubernetes/container.h"
#include "launch/kubernetes/shell.h"

namespace oomless::kube {

/// What `words` start in `container`. A shell is replaced by the commands of its script, where that
/// follows `-c` or is one of the container's `files`.
[[nodiscard]] Result<std::vector<Launch>> launches_of(std::vector<std::string> words,
                                                      const Container& container);

}  // namespace oomless::kube
