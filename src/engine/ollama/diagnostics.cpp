#include "engine/ollama/diagnostics.h"

namespace oomless::engine::ollama {

const Diagnostics& diagnostics() {
  static const Diagnostics one;
  return one;
}

}  // namespace oomless::engine::ollama
