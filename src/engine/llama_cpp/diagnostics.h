#pragma once

#include "engine/diagnostics.h"

namespace oomless::engine::llama_cpp {

[[nodiscard]] const Diagnostics& diagnostics();

}  // namespace oomless::engine::llama_cpp
