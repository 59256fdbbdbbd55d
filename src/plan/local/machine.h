#pragma once

#include "plan/machine_spec.h"

namespace oomless::plan {

/// What is not given is read from this machine. Of the GPUs, only those that `command` sees count.
[[nodiscard]] Result<engine::Machine> describe_machine(const MachineSpec& given,
                                                       const engine::Command& command);

}  // namespace oomless::plan
