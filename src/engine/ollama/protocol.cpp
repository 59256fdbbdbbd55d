#include "engine/ollama/protocol.h"

namespace oomless::engine::ollama {

const EngineProtocol& protocol() {
  static const EngineProtocol one;
  return one;
}

}  // namespace oomless::engine::ollama
