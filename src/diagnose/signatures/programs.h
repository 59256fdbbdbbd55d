#pragma once

#include <span>

#include "engine/diagnostics.h"

namespace oomless::diagnose {

/// Every program whose log is known: the registry's engines and what they relate to, each once.
[[nodiscard]] std::span<const engine::Diagnostics* const> all_programs();

/// What an incident is attributed to when nothing identifies its engine.
[[nodiscard]] const engine::Diagnostics& unidentified_program();

}  // namespace oomless::diagnose
