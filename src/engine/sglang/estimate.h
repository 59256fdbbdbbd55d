#pragma once

#include <vector>

#include "engine/remedy.h"
#include "engine/sglang/settings.h"

namespace oomless::engine::sglang {

[[nodiscard]] Result<Footprint> estimate(const Command& command, const Machine& machine,
                                         Library& library);

[[nodiscard]] std::vector<Remedy> remedies(const Command& command, const Footprint& footprint,
                                           const Machine& machine, Library& library);

}  // namespace oomless::engine::sglang
