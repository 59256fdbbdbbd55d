#pragma once

#include <optional>
#include <string>

#include "diagnose/incident.h"

namespace oomless::diagnose {

/// The engine's command: the user's, the container's, or the one that its log spells out. With
/// the release, where the text names it.
[[nodiscard]] std::optional<engine::Command> find_command(const Incident& incident,
                                                          const std::string& model);

}  // namespace oomless::diagnose
