#pragma once

#include "engine/diagnostics.h"

namespace oomless::engine::sglang {

[[nodiscard]] const Diagnostics& diagnostics();

}  // namespace oomless::engine::sglang
