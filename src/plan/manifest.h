#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "launch/kubernetes/patch.h"
#include "plan/plan.h"
#include "plan/server.h"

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

struct ServerPlan {
  Plan plan;                ///< With the manifest's findings too.
  engine::Machine machine;  ///< As the container has it.
  kube::Patch patch;
};

/// Plans a container on `node`, within its memory limit, and checks its workload against the plan.
/// With a `margin` the patch sets memory even where nothing is wrong with it.
[[nodiscard]] Result<ServerPlan> plan_server(const Server& server, engine::Machine node,
                                             const Cluster& cluster, std::optional<Margin> margin,
                                             engine::Library& library);

}  // namespace oomless::plan
