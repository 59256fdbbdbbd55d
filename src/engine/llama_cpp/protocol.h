#pragma once

#include "engine/protocol.h"

namespace oomless::engine::llama_cpp {

[[nodiscard]] const EngineProtocol& protocol();

}  // namespace oomless::engine::llama_cpp
