#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "launch/launch.h"

namespace oomless::plan {

/// For a scheduled launch: adds `rollout_needs_spare_gpu` or `rollout_shares_gpu`, and returns the
/// cure. `holds_two` says whether a GPU has room for two replicas, where that is known.
[[nodiscard]] launch::RolloutEdit check_rollout(const launch::Launch& launch,
                                                std::optional<std::uint64_t> available_gpus,
                                                std::optional<bool> holds_two,
                                                std::vector<Finding>& findings);

}  // namespace oomless::plan
