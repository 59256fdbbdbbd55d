#pragma once

#include "engine/protocol.h"

namespace oomless::engine::vllm {

[[nodiscard]] const EngineProtocol& protocol();

}  // namespace oomless::engine::vllm
