#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "engine/listen_config.h"

namespace oomless::plan {

/// The keys of an engine that this process is about to start. The engine is sure to accept the
/// first, for which a variable of this process may be set. It may read the others differently.
[[nodiscard]] Result<std::vector<std::string>> adopt_keys(const engine::ListenConfig& listener);

}  // namespace oomless::plan
