#include "engine/transformers/protocol.h"

namespace oomless::engine::transformers {

const EngineProtocol& protocol() {
  static const EngineProtocol one;
  return one;
}

}  // namespace oomless::engine::transformers
