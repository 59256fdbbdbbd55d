#pragma once

#include "model/checkpoint.h"
#include "model/config_view.h"
#include "model/families.h"
#include "model/quantization.h"

namespace oomless::model {

/// Fills in `spec.layers` from a language model's config. The rest of `spec` is set.
void read_layers(const ConfigView& config, const Family& family, Spec& spec);

/// The tensors that a checkpoint of this shape has, to within its norms and biases. `root` is the
/// whole config, with its towers.
[[nodiscard]] std::vector<StoredTensor> imply_tensors(const ConfigView& root,
                                                      const ConfigView& config,
                                                      const Family& family,
                                                      const Quantization& quantization,
                                                      Checkpoint& checkpoint);

}  // namespace oomless::model
