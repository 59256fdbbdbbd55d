#include "engine/transformers/diagnostics.h"

#include "engine/torch/diagnostics.h"

namespace oomless::engine::transformers {

const Diagnostics& diagnostics() {
  static const Diagnostics known{
      .title = "Transformers",
      .related = {&torch::diagnostics()},
      .smaller_batch_fix = torch::diagnostics().smaller_batch_fix,
  };
  return known;
}

}  // namespace oomless::engine::transformers
