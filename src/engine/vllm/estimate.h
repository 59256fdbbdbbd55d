#pragma once

#include <vector>

#include "engine/remedy.h"
#include "engine/vllm/settings.h"

namespace oomless::engine::vllm {

[[nodiscard]] Result<Footprint> estimate(const Command& command, const Machine& machine,
                                         Library& library);

[[nodiscard]] std::vector<Remedy> remedies(const Command& command, const Footprint& footprint,
                                           const Machine& machine, Library& library);

}  // namespace oomless::engine::vllm
