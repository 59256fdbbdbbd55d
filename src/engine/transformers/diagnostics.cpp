#include "engine/transformers/diagnostics.h"

namespace oomless::engine::transformers {

const Diagnostics& diagnostics() {
  static const Diagnostics one;
  return one;
}

}  // namespace oomless::engine::transformers
