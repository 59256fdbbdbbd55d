#pragma once

#include <string_view>

#include "diagnose/incident.h"
#include "engine/diagnostics.h"

namespace oomless::diagnose {

/// The engine of the user's command, or else the program that the input points to.
[[nodiscard]] const engine::Diagnostics& identify_program(const Incident& incident);

/// Whether a process of this name could be an engine, or one of its workers.
[[nodiscard]] bool is_engine_process(std::string_view name);

}  // namespace oomless::diagnose
