#pragma once

#include <vector>

#include "base/finding.h"
#include "engine/library.h"
#include "launch/kubernetes/patch.h"
#include "plan/server.h"

namespace oomless::plan {

/// Adds `liveness_before_load` and `readiness_before_load` where they hold, and their cures to
/// `change`. Without the weights' size, only what does not depend on the load's length is checked.
void check_probes(const Server& server, std::optional<Bytes> weights, engine::Library& library,
                  std::vector<Finding>& findings, kube::ContainerChange& change);

}  // namespace oomless::plan
