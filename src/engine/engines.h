#pragma once

// TRANSITIONAL: engine/estimate.h, and Traits::reserves_gpus.

#include "engine/estimate.h"

namespace oomless::engine {
[[nodiscard]] constexpr bool reserves_gpus(Kind kind) {
  return kind == Kind::vllm || kind == Kind::sglang;
}
[[nodiscard]] inline std::vector<Remedy> remedies(const Command& command,
                                                  const Footprint& footprint,
                                                  const Machine& machine, Library& library) {
  return command.engine->remedies(command, footprint, machine, library);
}
}  // namespace oomless::engine
