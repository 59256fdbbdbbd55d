#pragma once

#include <optional>
#include <vector>

#include "diagnose/fixes/fixes.h"
#include "engine/machine.h"
#include "model/library.h"

namespace oomless::diagnose {

/// What the user says of the machine, which comes before what the text says; and this machine,
/// where the failure may have been here.
struct Hardware {
  std::optional<std::vector<engine::Gpu>> gpus;
  std::optional<Bytes> host;
  std::optional<engine::Machine> own;
};

/// Puts what the memory model finds in front of the other fixes, or notes why it finds nothing.
void plan_fixes(const Incident& incident, const Verdict& verdict, const engine::Command& command,
                const Hardware& hardware, model::Library& library, Advice& advice);

}  // namespace oomless::diagnose
