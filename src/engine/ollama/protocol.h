#pragma once

#include "engine/protocol.h"

namespace oomless::engine::ollama {

[[nodiscard]] const EngineProtocol& protocol();

}  // namespace oomless::engine::ollama
