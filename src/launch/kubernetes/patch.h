#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "launch/kubernetes/workload.h"

namespace oomless::kube {

/// A GET that succeeds once a server is ready.
struct HealthCheck {
  std::string path;
  std::uint16_t port = 0;
  bool uses_tls = false;
};

/// What is not set stays as it is.
struct ProbeChange {
  std::optional<HealthCheck> check;
  std::optional<std::uint64_t> initial_delay_s;
  std::optional<std::uint64_t> period_s;
  std::optional<std::uint64_t> failure_threshold;
};

struct ContainerChange {
  const Container* container = nullptr;
  std::optional<Bytes> memory;  ///< The request and the limit.
  std::optional<Bytes> shared_memory;
  std::optional<ProbeChange> startup;
  std::optional<ProbeChange> liveness;
  std::optional<ProbeChange> readiness;
};

/// Changes to one workload.
struct Patch {
  enum class Strategy { unchanged, no_surge, recreate };

  Strategy strategy = Strategy::unchanged;
  std::vector<ContainerChange> containers;

  [[nodiscard]] bool is_empty() const;
};

// As a strategic merge patch, which is what `kubectl patch` takes by default.
[[nodiscard]] std::string to_json(const Patch& patch, const Workload& workload);
[[nodiscard]] std::string to_yaml(const Patch& patch, const Workload& workload);

}  // namespace oomless::kube
