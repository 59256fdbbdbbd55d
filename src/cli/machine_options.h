#pragma once

#include <vector>

#include "cli/verb.h"
#include "plan/local/machine.h"

namespace oomless::cli {

struct MachineOptions : plan::MachineSpec {
  /// They write into this object.
  [[nodiscard]] std::vector<Option> options();
};

}  // namespace oomless::cli
