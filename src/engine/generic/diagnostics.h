#pragma once

#include "engine/diagnostics.h"

namespace oomless::engine::generic {

[[nodiscard]] const Diagnostics& diagnostics();

}  // namespace oomless::engine::generic
