#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/footprint.h"
#include "launch/launch.h"

namespace oomless::plan {

/// What a patch adds to a peak.
struct Margin {
  double share = 0.1;
  Bytes size;

  [[nodiscard]] Bytes over(Bytes peak) const { return peak + scaled(peak, share) + size; }
};

/// `20%` or `2Gi`.
[[nodiscard]] Result<Margin> parse_margin(std::string_view text);

/// What the user says about where a workload runs.
struct Cluster {
  std::optional<Bytes> node_memory;
  std::optional<std::uint64_t> node_gpus;
  std::optional<std::uint64_t> gpus;  ///< All that the workload can be scheduled on.
};

/// For a launch in a container: checks its memory, its /dev/shm and its request of the node, and
/// puts the cures in `edits`. `peak` is its host RAM, where that is known. With a `margin`, memory
/// is set even where nothing is wrong with it.
void check_resources(const launch::Launch& launch, const engine::Footprint& footprint,
                     std::optional<Figure> peak, const Cluster& cluster,
                     std::optional<Margin> margin, std::vector<Finding>& findings,
                     launch::Edits& edits);

/// For a scheduled launch: whether it asks for its GPUs, and the cluster has enough.
void check_gpu_request(const launch::Launch& launch, const Cluster& cluster,
                       std::vector<Finding>& findings);

}  // namespace oomless::plan
