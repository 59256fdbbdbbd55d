#pragma once

#include "engine/diagnostics.h"

namespace oomless::engine::generic {

/// Text Generation Inference. It is served as a generic engine, but its log is known.
[[nodiscard]] const Diagnostics& tgi_diagnostics();

}  // namespace oomless::engine::generic
