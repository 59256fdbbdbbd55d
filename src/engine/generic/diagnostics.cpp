#include "engine/generic/diagnostics.h"

namespace oomless::engine::generic {

const Diagnostics& diagnostics() {
  static const Diagnostics one;
  return one;
}

}  // namespace oomless::engine::generic
