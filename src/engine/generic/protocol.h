#pragma once

#include "engine/protocol.h"

namespace oomless::engine::generic {

[[nodiscard]] const EngineProtocol& protocol();

}  // namespace oomless::engine::generic
