#pragma once

// Which GPUs a container gets, and what its rollout does to them.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/finding.h"
#include "engine/machine.h"
#include "launch/kubernetes/patch.h"
#include "plan/server.h"

namespace oomless::plan {

struct GpuClaim {
  enum class Kind {
    none,
    exclusive,
    shared,      ///< Time slices, or MPS.
    unreserved,  ///< It uses GPUs that the scheduler does not know it has.
  };

  Kind kind = Kind::none;
  std::uint64_t count = 0;
};

[[nodiscard]] GpuClaim claim_of(const Server& server);

/// The smallest of the GPUs that the workload's node selector or affinity names, if they name any.
[[nodiscard]] Result<std::optional<engine::Gpu>> selected_gpu(const kube::Workload& workload);

/// Adds `rollout_needs_spare_gpu` or `rollout_shares_gpu`, and returns the cure. `holds_two` says
/// whether a GPU has room for two replicas, where that is known.
[[nodiscard]] kube::Patch::Strategy check_rollout(const Server& server,
                                                  std::optional<std::uint64_t> available_gpus,
                                                  std::optional<bool> holds_two,
                                                  std::vector<Finding>& findings);

}  // namespace oomless::plan
