#pragma once

#include "engine/protocol/body_cost.h"

namespace oomless::engine::llama_cpp {

/// The plan holds its allowance, and the gateway keeps to it. docs/host-memory.md has the method.
extern const BodyModel body_model;

}  // namespace oomless::engine::llama_cpp
