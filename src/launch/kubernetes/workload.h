#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "launch/kubernetes/container.h"

namespace oomless::launch::kube {

/// A pod, or something that makes pods.
struct Workload {
  std::string kind;
  std::string name;
  std::string name_space;
  int line = 0;

  std::uint64_t replicas = 1;      ///< For a DaemonSet, on each node. For a Job, at once.
  std::optional<Rollout> rollout;  ///< Nothing where an old pod always ends before its successor.
  std::vector<Container> containers;
  std::vector<std::string> volumes;
  std::string runtime_class;

  /// Labels that its node must have, each with the values that will do.
  std::map<std::string, std::vector<std::string>, std::less<>> node_labels;

  /// `Deployment/chat`.
  [[nodiscard]] std::string title() const;
  [[nodiscard]] bool is_batch() const { return kind == "Job" || kind == "CronJob"; }

  /// Whether the API server lets the pods' spec be patched.
  [[nodiscard]] bool is_mutable() const { return kind != "Job" && kind != "Pod"; }

  /// The keys that lead from the object to the spec of its pods.
  [[nodiscard]] std::vector<std::string> path_to_pod() const;

  /// What the scheduler looks for on a node.
  [[nodiscard]] Bytes memory_request() const;
  [[nodiscard]] std::uint64_t gpus() const;
};

/// The workloads in YAML or JSON, as `helm template` and `kubectl get` print them. One whose owner
/// is there too is left out. Fails if there is none; other errors start with the line.
[[nodiscard]] Result<std::vector<Workload>> read_workloads(const std::string& text);

}  // namespace oomless::launch::kube
