#pragma once

#include "engine/protocol.h"

namespace oomless::engine::sglang {

[[nodiscard]] const EngineProtocol& protocol();

}  // namespace oomless::engine::sglang
