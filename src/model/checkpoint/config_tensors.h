#pragma once

#include <vector>

#include "model/checkpoint/checkpoint.h"
#include "model/checkpoint/config_view.h"
#include "model/checkpoint/families.h"
#include "model/checkpoint/quantization.h"

namespace oomless::model {

/// The tensors that a checkpoint of this shape has, to within its norms and biases. `root` is the
/// whole config, with its towers, which are also added to `checkpoint`.
[[nodiscard]] std::vector<StoredTensor> imply_tensors(const ConfigView& root,
                                                      const ConfigView& config,
                                                      const Family& family,
                                                      const Quantization& quantization,
                                                      Checkpoint& checkpoint);

}  // namespace oomless::model
