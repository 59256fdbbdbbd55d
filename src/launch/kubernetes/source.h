#pragma once

// Kubernetes manifests as a `LaunchSource`.

#include <string>
#include <vector>

#include "launch/kubernetes/workload.h"
#include "launch/source.h"

namespace oomless::launch::kube {

/// The engines that `workloads` run, which may be none. `model` and `engine` are as in `Input`.
[[nodiscard]] Result<std::vector<Launch>> find_launches(const std::vector<Workload>& workloads,
                                                        const std::string& model,
                                                        const engine::Engine* engine);

}  // namespace oomless::launch::kube
