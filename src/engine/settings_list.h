#pragma once

// A command as a list of named settings, whatever their spelling.

#include "engine/command.h"
#include "engine/engine.h"
#include "model/library.h"

namespace oomless::engine {

/// Those that may bear on what it carries: not its model, its address, its keys or its logging.
[[nodiscard]] Result<Environment> list_settings(const Command& command, Library& library);

/// `name` is a flag, with or without its dashes, or a variable.
[[nodiscard]] Result<Command> with_setting(Command command, const std::string& name,
                                           const std::string& value);

// For engines' own `settings` and `with_flag`.
[[nodiscard]] std::string_view without_dashes(std::string_view flag);

/// `prefix` is in lower case, and matches in any.
[[nodiscard]] Environment variables_with_prefix(const Command& command, std::string_view prefix);

}  // namespace oomless::engine
