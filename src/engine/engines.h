#pragma once

// The questions that can be put to any engine's command.

#include <optional>
#include <vector>

#include "engine/command.h"
#include "engine/footprint.h"
#include "engine/library.h"
#include "engine/machine.h"
#include "engine/remedy.h"

namespace oomless::engine {

/// So many requests at once, each with a context of its own.
struct Load {
  Tokens context;
  std::uint64_t users = 1;
};

/// What `command` will take; with `load`, what it would take if it were set up for that instead.
/// Fails for a bad command, or a file that cannot be read.
[[nodiscard]] Result<Footprint> estimate(const Command& command, const Machine& machine,
                                         Library& library, std::optional<Load> load = {});

/// What can be turned down in a command whose estimate is `footprint`, the cheapest first.
[[nodiscard]] std::vector<Remedy> remedies(const Command& command, const Footprint& footprint,
                                           Library& library);

/// A warning, unless `version` is the release whose rules are mirrored.
[[nodiscard]] Result<std::optional<Finding>> check_version(Kind kind, std::string_view version);

}  // namespace oomless::engine
