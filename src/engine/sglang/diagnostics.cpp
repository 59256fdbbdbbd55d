#include "engine/sglang/diagnostics.h"

namespace oomless::engine::sglang {

const Diagnostics& diagnostics() {
  static const Diagnostics one;
  return one;
}

}  // namespace oomless::engine::sglang
