#include "engine/vllm/protocol.h"

namespace oomless::engine::vllm {

const EngineProtocol& protocol() {
  static const EngineProtocol one;
  return one;
}

}  // namespace oomless::engine::vllm
