#pragma once

#include "model/checkpoint/config_view.h"
#include "model/checkpoint/families.h"
#include "model/spec.h"

namespace oomless::model {

/// Fills in `spec.layers` from a language model's config. The rest of `spec` is set.
void read_layers(const ConfigView& config, const Family& family, Spec& spec);

}  // namespace oomless::model
