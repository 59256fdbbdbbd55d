#pragma once

#include <span>

#include "launch/edits.h"
#include "launch/kubernetes/workload.h"

namespace oomless::launch::kube {

/// A strategic merge patch, which is what `kubectl patch` takes by default. `Edits::part` is an
/// index into the workload's containers. Their commands are left as they are.
[[nodiscard]] Patch make_patch(const Workload& workload, std::span<const Edits> edits);

}  // namespace oomless::launch::kube
