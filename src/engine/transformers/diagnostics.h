#pragma once

#include "engine/diagnostics.h"

namespace oomless::engine::transformers {

[[nodiscard]] const Diagnostics& diagnostics();

}  // namespace oomless::engine::transformers
