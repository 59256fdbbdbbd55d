#include "engine/generic/protocol.h"

namespace oomless::engine::generic {

const EngineProtocol& protocol() {
  static const EngineProtocol one;
  return one;
}

}  // namespace oomless::engine::generic
