#pragma once

#include <string_view>

#include "base/error.h"
#include "engine/machine.h"

namespace oomless::plan {

/// A GPU by name, in any case and with any separators. A miss suggests the nearest names.
[[nodiscard]] Result<engine::Gpu> find_gpu(std::string_view name);

}  // namespace oomless::plan
