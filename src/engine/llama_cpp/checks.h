#pragma once

#include "engine/llama_cpp/memory/buffers.h"

namespace oomless::engine::llama_cpp {

/// Adds a finding for each combination that the engine is known to refuse or to crash on, and for
/// what the plan leaves out.
void check_combinations(const Placer& placer, const Shape& shape, Footprint& footprint);

/// Names the options that are not recognised or not modelled, and those that the engine has
/// dropped.
void check_arguments(const Arguments& arguments, Footprint& footprint);

}  // namespace oomless::engine::llama_cpp
