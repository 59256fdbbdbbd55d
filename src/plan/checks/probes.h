#pragma once

#include <optional>
#include <vector>

#include "launch/launch.h"

namespace oomless::plan {

/// For a launch in a container: adds `liveness_before_load` and `readiness_before_load` where they
/// hold, and their cures to `edits`. Without the weights' size, only what does not depend on the
/// load's length is checked.
void check_probes(const launch::Launch& launch, std::optional<Bytes> weights,
                  model::Library& library, std::vector<Finding>& findings, launch::Edits& edits);

}  // namespace oomless::plan
