#pragma once

#include "engine/protocol.h"

namespace oomless::engine::transformers {

[[nodiscard]] const EngineProtocol& protocol();

}  // namespace oomless::engine::transformers
