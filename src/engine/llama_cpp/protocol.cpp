#include "engine/llama_cpp/protocol.h"

namespace oomless::engine::llama_cpp {

const EngineProtocol& protocol() {
  static const EngineProtocol one;
  return one;
}

}  // namespace oomless::engine::llama_cpp
