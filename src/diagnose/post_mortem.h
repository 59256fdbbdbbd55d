#pragma once

#include <memory>

#include "engine/diagnostics/post_mortem.h"

namespace oomless::diagnose {

/// The `engine::PostMortemFactory` that cli hands to the gateway and to `measure`.
[[nodiscard]] std::unique_ptr<engine::PostMortem> start_post_mortem();

}  // namespace oomless::diagnose
