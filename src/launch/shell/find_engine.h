#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launch/launch.h"
#include "launch/shell/script.h"

namespace oomless::launch::shell {

/// Removes `oomless serve ... --` from `words`, and returns it without the dashes.
[[nodiscard]] std::vector<std::string> take_gateway(std::vector<std::string>& words);

/// The engine server among `commands`, with what the input leaves unknown about it. Its `part` is
/// the command's index. `model` stands in for its own, unless it is empty. With `taken_for`, the
/// last command is taken for that engine.
[[nodiscard]] Result<std::optional<Launch>> find_engine(std::span<const SimpleCommand> commands,
                                                        const std::string& model,
                                                        const engine::Engine* taken_for);

/// Whether the engine's command names no model, and none stands in for it.
[[nodiscard]] bool lacks_model(const Launch& launch);

/// For such a launch: takes the model that one of `commands` pulls, or says that it is unknown.
void find_pulled_model(std::span<const SimpleCommand> commands, const Variables& variables,
                       Launch& launch);

}  // namespace oomless::launch::shell
