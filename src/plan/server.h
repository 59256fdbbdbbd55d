#pragma once

// TRANSITIONAL: engine::flag_value, kube::find_launches, smallest_gpu(kube::gpu_products(workload))

#include "launch/kubernetes/gpu_claim.h"
#include "launch/kubernetes/source.h"
#include "plan/gpus.h"

namespace oomless::plan {
using engine::flag_value;
struct Server {
  const kube::Container* container;
  engine::Command command;
  std::vector<std::string> unknown;
};
inline Result<std::vector<Server>> find_servers(const std::vector<kube::Workload>& all,
                                                const std::string& model,
                                                const engine::Engine* engine) {
  std::vector<Server> servers;
  for (const launch::Launch& one : TRY(kube::find_launches(all, model, engine))) {
    // A launch is a workload's if origin's kind, name and name_space are its, and `part` is its
    // container's index.
    for (const kube::Workload& workload : all) {
      if (workload.kind == one.origin->kind && workload.name == one.origin->name &&
          workload.name_space == one.origin->name_space && one.part < workload.containers.size())
        servers.push_back({&workload.containers[one.part], one.command, one.unknown});
    }
  }
  return servers;
}
inline auto selected_gpu(const kube::Workload& workload) {
  return smallest_gpu(kube::gpu_products(workload));
}
}  // namespace oomless::plan
