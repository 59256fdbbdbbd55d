#pragma once

#include "engine/diagnostics.h"

namespace oomless::engine::ollama {

[[nodiscard]] const Diagnostics& diagnostics();

}  // namespace oomless::engine::ollama
