#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/verb.h"
#include "engine/machine.h"

namespace oomless::cli {

/// What the user says about the machine.
struct MachineOptions {
  std::optional<std::string> gpu;
  std::optional<std::uint32_t> gpus;
  std::optional<Bytes> gpu_memory;
  std::optional<Bytes> host_memory;

  [[nodiscard]] bool names_gpus() const { return gpu || gpus || gpu_memory; }

  /// They write into this object.
  [[nodiscard]] std::vector<Option> options();
};

/// What is not given is read from this machine. Of the GPUs, only those that `command` sees count.
[[nodiscard]] Result<engine::Machine> describe_machine(const MachineOptions& given,
                                                       const engine::Command& command);

}  // namespace oomless::cli
