#include "engine/sglang/protocol.h"

namespace oomless::engine::sglang {

const EngineProtocol& protocol() {
  static const EngineProtocol one;
  return one;
}

}  // namespace oomless::engine::sglang
