#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "engine/command.h"
#include "serve/options.h"

namespace oomless::serve {

/// Has the gateway take over the address, keys, TLS and prefix of `command`, whose engine moves to
/// a private port. It logs the command that will run. `listen` replaces the command's address.
[[nodiscard]] Result<Options> wrap(const engine::Command& command,
                                   const std::optional<net::Address>& listen, const Limits& limits);

/// The keys in a file, one a line.
[[nodiscard]] Result<std::vector<std::string>> read_keys(const std::string& path);

}  // namespace oomless::serve
