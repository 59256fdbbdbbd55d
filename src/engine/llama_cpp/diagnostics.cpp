#include "engine/llama_cpp/diagnostics.h"

namespace oomless::engine::llama_cpp {

const Diagnostics& diagnostics() {
  static const Diagnostics one;
  return one;
}

}  // namespace oomless::engine::llama_cpp
