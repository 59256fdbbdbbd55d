#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/finding.h"
#include "engine/command.h"
#include "launch/kubernetes/workload.h"

namespace oomless::plan {

/// An engine in a container. The workload has to outlive it.
struct Server {
  const kube::Workload* workload = nullptr;
  const kube::Container* container = nullptr;
  engine::Command command;           ///< With the release that the image's tag says.
  std::vector<std::string> gateway;  ///< `oomless serve` and its options, where that is in front.
  std::vector<std::string> unknown;  ///< What bears on the command, and the input does not say.
  std::vector<Finding> findings;     ///< About how the command is written.

  /// `Deployment/chat, container vllm`.
  [[nodiscard]] std::string title() const;
};

/// The engines that `workloads` run. `model` stands in for theirs, unless it is empty. If none is
/// recognised, `kind` is what the containers with GPUs, or the only workload's first, are taken
/// for.
[[nodiscard]] Result<std::vector<Server>> find_servers(const std::vector<kube::Workload>& workloads,
                                                       const std::string& model,
                                                       std::optional<engine::Kind> kind);

/// The last value of `--name VALUE` or `--name=VALUE`.
[[nodiscard]] std::optional<std::string> flag_value(std::span<const std::string> words,
                                                    std::string_view name);

}  // namespace oomless::plan
