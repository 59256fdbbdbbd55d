#pragma once

namespace oomless::engine {

class EngineProtocol {};

}  // namespace oomless::engine
