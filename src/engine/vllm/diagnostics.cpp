#include "engine/vllm/diagnostics.h"

namespace oomless::engine::vllm {

const Diagnostics& diagnostics() {
  static const Diagnostics one;
  return one;
}

}  // namespace oomless::engine::vllm
