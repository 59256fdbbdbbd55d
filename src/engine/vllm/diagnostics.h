#pragma once

#include "engine/diagnostics.h"

namespace oomless::engine::vllm {

[[nodiscard]] const Diagnostics& diagnostics();

}  // namespace oomless::engine::vllm
